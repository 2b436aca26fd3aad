#include "coordinator/text/trie.h"

#include <algorithm>
#include <span>

namespace shardwise::text {

Trie::Trie(const std::vector<std::string>& strings) : labels_(1, '\0') {
  std::vector<int32_t> order;
  for (int32_t index = 0; index < std::ssize(strings); ++index) {
    if (!strings[index].empty()) order.push_back(index);
  }
  std::ranges::stable_sort(order, {}, [&](int32_t index) -> const std::string& { return strings[index]; });

  // For each node of one depth, the strings that pass through it. Sorted, they are a run of `order`.
  std::vector<std::span<const int32_t>> level = {order};
  std::vector<std::span<const int32_t>> next_level;
  for (size_t depth = 0; !level.empty(); ++depth) {
    depth_ends_.push_back(size());
    for (std::span<const int32_t> run : level) {
      const auto take_while = [&](auto condition) {
        const auto taken = run.first(std::ranges::find_if_not(run, condition) - run.begin());
        run = run.subspan(taken.size());
        return taken;
      };
      const auto ended = take_while([&](int32_t index) { return strings[index].size() == depth; });
      strings_.push_back(ended.empty() ? kAbsent : ended.front());
      first_children_.push_back(size());
      while (!run.empty()) {
        labels_ += strings[run.front()][depth];
        next_level.push_back(
            take_while([&](int32_t index) { return strings[index][depth] == labels_.back(); }));
      }
    }
    level.swap(next_level);
    next_level.clear();
  }
  first_children_.push_back(size());
}

size_t Trie::depth(int32_t node) const {
  return std::ranges::upper_bound(depth_ends_, node) - depth_ends_.begin();
}

}  // namespace shardwise::text
