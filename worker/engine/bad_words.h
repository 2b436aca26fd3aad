// transformers' bad_words_ids, for words of two tokens or more.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace shardwise::worker {

class BadWords {
 public:
  // Skips words of one token. `words` must outlive this object.
  explicit BadWords(const std::vector<std::vector<int32_t>>& words);

  // Appends each token that would complete a word after `history`.
  void find_bans(std::span<const int32_t> history, std::vector<int32_t>& bans) const;

 private:
  using Word = std::span<const int32_t>;

  // Sorted by their tokens from the last but one back to the first. The words that match the end of a history
  // are then a range, which each earlier token of the history narrows.
  std::vector<Word> words_;
};

}  // namespace shardwise::worker
