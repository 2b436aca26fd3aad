// transformers' no_repeat_ngram_size. An n-gram is a context of n - 1 tokens and the token that follows it.
// Size 0 bans nothing.
#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

namespace shardwise::worker {

// The last n - 1 tokens of a growing history, and a rolling hash of them.
class NgramContext {
 public:
  explicit NgramContext(int32_t ngram_size) : size_(ngram_size - 1) {}

  [[nodiscard]] bool is_used() const { return size_ >= 0; }
  [[nodiscard]] bool is_whole() const { return end_ >= size_; }
  [[nodiscard]] uint64_t hash() const { return hash_; }
  // Whether the same tokens come just before `position`.
  [[nodiscard]] bool precedes(std::span<const int32_t> history, int32_t position) const;

  // Takes in the next token of `history`.
  void advance(std::span<const int32_t> history);

 private:
  int32_t size_;
  int32_t end_ = 0;
  uint64_t hash_ = 0;
  uint64_t oldest_weight_ = 1;  // What the token that leaves the context has been multiplied by.
};

// The n-grams of a prompt, which all of a job's sequences share.
struct PromptNgrams {
  PromptNgrams(std::span<const int32_t> prompt, int32_t ngram_size);

  NgramContext context;                                  // At the prompt's end.
  std::unordered_multimap<uint64_t, int32_t> followers;  // Context hash to the position that follows it.
};

// The n-grams of one sequence. Its own part is a flat list, which a fork copies faster than a hash table.
class NgramIndex {
 public:
  // `prompt` must outlive it.
  explicit NgramIndex(const PromptNgrams& prompt) : prompt_(&prompt), context_(prompt.context) {}

  // Call it once for each token that is appended to `history`.
  void record_token(std::span<const int32_t> history);
  // Appends each token that would repeat an n-gram after `history`.
  void find_bans(std::span<const int32_t> history, std::vector<int32_t>& bans) const;

 private:
  const PromptNgrams* prompt_;
  NgramContext context_;
  std::vector<uint64_t> hashes_;  // Of the contexts of the history's last tokens.
};

}  // namespace shardwise::worker
