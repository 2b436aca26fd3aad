#include "coordinator/text/encoding/merges.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace shardwise::text {
namespace {

// BPE as it is defined: join the leftmost pair of the best merge that applies, and start again.
std::vector<int32_t> merge_by_definition(const std::vector<Merge>& merges, std::vector<int32_t> tokens) {
  for (size_t rank = 0; rank < merges.size();) {
    const Merge& merge = merges[rank++];
    const auto pair = std::ranges::adjacent_find(
        tokens, [&](int32_t left, int32_t right) { return left == merge.left && right == merge.right; });
    if (pair == tokens.end()) continue;
    *pair = merge.merged;
    tokens.erase(pair + 1);
    rank = 0;
  }
  return tokens;
}

// In shuffled order, so that a merge can outrank the ones that make its halves.
std::vector<Merge> random_merges(int32_t letters, size_t count, std::mt19937& random) {
  std::vector<Merge> merges;
  while (merges.size() < count) {
    const auto tokens = static_cast<int32_t>(letters + merges.size());
    const auto pick = [&] { return static_cast<int32_t>(random() % (1 + random() % tokens)); };
    const Merge merge{pick(), pick(), tokens};
    const auto same_pair = [&](const Merge& other) {
      return other.left == merge.left && other.right == merge.right;
    };
    if (std::ranges::none_of(merges, same_pair)) merges.push_back(merge);
  }
  std::ranges::shuffle(merges, random);
  return merges;
}

TEST(Merges, AgreeWithTheDefinitionAtEveryLength) {
  std::mt19937 random(1);
  for (int round = 0; round < 60; ++round) {
    const int32_t letters = 1 + round % 3;
    const std::vector<Merge> list = random_merges(letters, round % 2 == 0 ? 30 : 400, random);
    const Merges merges(list);
    for (const size_t length : {0, 1, 2, 9, 32, 33, 48, 150}) {
      std::vector<int32_t> tokens(length);
      for (int32_t& token : tokens) token = static_cast<int32_t>(random() % letters);
      const std::vector<int32_t> expected = merge_by_definition(list, tokens);
      tokens.resize(merges.apply(tokens));
      ASSERT_EQ(tokens, expected) << "round " << round << ", length " << length;
    }
  }
}

}  // namespace
}  // namespace shardwise::text
