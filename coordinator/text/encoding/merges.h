// BPE's ranked merges, and how they are applied to a row of tokens.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "coordinator/text/hash_index.h"

namespace shardwise::text {

struct Merge {
  int32_t left;
  int32_t right;
  int32_t merged;
};

class Merges {
 public:
  // Best first. A pair that is listed twice has its later rank.
  explicit Merges(std::vector<Merge> merges);

  // Joins the best-ranked neighbours, leftmost first, until none are left to join. Returns how many tokens
  // remain, at the front of `tokens`.
  [[nodiscard]] size_t apply(std::span<int32_t> tokens) const;

 private:
  // Or kAbsent.
  [[nodiscard]] int32_t rank(int32_t left, int32_t right) const;
  [[nodiscard]] size_t apply_by_scanning(std::span<int32_t> tokens) const;
  [[nodiscard]] size_t apply_by_queue(std::span<int32_t> tokens) const;

  std::vector<Merge> merges_;
  HashIndex rank_of_pair_;
};

}  // namespace shardwise::text
