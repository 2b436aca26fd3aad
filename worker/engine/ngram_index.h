// transformers' no_repeat_ngram_size, at a cost per token that does not grow with the history.
#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

namespace shardwise::worker {

// An n-gram is a context of n - 1 tokens and the token that follows it. Size 0 bans nothing.
class NgramIndex {
 public:
  explicit NgramIndex(int32_t size) : context_size_(size - 1) {}

  // An index that carries on from this one without copying it. This one must outlive it, and not be extended.
  [[nodiscard]] NgramIndex branch() const;

  // Takes in the tokens that `history` has gained since the last call.
  void extend(std::span<const int32_t> history);
  // Appends each token that would repeat an n-gram after `history`, which extend() has seen.
  void find_bans(std::span<const int32_t> history, std::vector<int32_t>& bans) const;

 private:
  [[nodiscard]] bool same_context(std::span<const int32_t> history, int32_t left, int32_t right) const;
  [[nodiscard]] bool has_ngram_ending_at(std::span<const int32_t> history, int32_t position) const;

  int32_t context_size_;
  int32_t length_ = 0;
  uint64_t context_hash_ = 0;   // A rolling hash of the last context_size_ tokens.
  uint64_t oldest_weight_ = 1;  // What the token that leaves the context has been multiplied by.
  std::unordered_multimap<uint64_t, int32_t> followers_;  // Context hash to the position that follows it.
  const NgramIndex* trunk_ = nullptr;
};

}  // namespace shardwise::worker
