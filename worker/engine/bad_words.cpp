#include "worker/engine/bad_words.h"

#include <algorithm>

namespace shardwise::worker {

BadWords::BadWords(const std::vector<std::vector<int32_t>>& words) {
  for (const Word word : words) {
    if (word.size() > 1) words_.push_back(word);
  }
  std::sort(words_.begin(), words_.end(), [](Word left, Word right) {
    return std::lexicographical_compare(left.rbegin() + 1, left.rend(), right.rbegin() + 1, right.rend());
  });
}

void BadWords::find_bans(std::span<const int32_t> history, std::vector<int32_t>& bans) const {
  std::span<const Word> matches = words_;
  // transformers ignores a word that is longer than the history, so a match never reaches its first token.
  for (size_t depth = 1; depth < history.size() && !matches.empty(); ++depth) {
    const auto token_at_depth = [depth](Word word) { return word[word.size() - 1 - depth]; };
    const int32_t token = history[history.size() - depth];
    matches = {std::ranges::lower_bound(matches, token, {}, token_at_depth),
               std::ranges::upper_bound(matches, token, {}, token_at_depth)};
    for (; !matches.empty() && matches.front().size() == depth + 1; matches = matches.subspan(1)) {
      bans.push_back(matches.front().back());
    }
  }
}

}  // namespace shardwise::worker
