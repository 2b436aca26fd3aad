// A hash table of positions in an array that its owner keeps: one allocation, four bytes a slot.
#pragma once

#include <bit>
#include <cstdint>
#include <random>
#include <vector>

namespace shardwise::text {

inline constexpr int32_t kAbsent = -1;

class HashIndex {
 public:
  explicit HashIndex(size_t capacity)
      : slots_(std::bit_ceil(2 * capacity + 2), kAbsent), shift_(64 - std::countr_zero(slots_.size())) {
    // Random, so that no file can be made whose keys all collide.
    std::random_device random;
    seed_ = std::uniform_int_distribution<uint64_t>()(random);
  }

  // The position for which `has_key` holds, or kAbsent.
  [[nodiscard]] int32_t find(uint64_t hash, auto has_key) const { return slots_[probe(hash, has_key)]; }
  // The same, to be assigned to.
  int32_t& slot(uint64_t hash, auto has_key) { return slots_[probe(hash, has_key)]; }

 private:
  [[nodiscard]] size_t probe(uint64_t hash, auto has_key) const {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    hash = (hash ^ seed_) * kGoldenRatio;
    size_t slot = ((hash ^ (hash >> 32)) * kGoldenRatio) >> shift_;
    while (slots_[slot] != kAbsent && !has_key(slots_[slot])) slot = (slot + 1) & (slots_.size() - 1);
    return slot;
  }

  std::vector<int32_t> slots_;
  int shift_;
  uint64_t seed_;
};

}  // namespace shardwise::text
