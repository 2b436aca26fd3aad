// Half-open ranges of indices, and the arithmetic of dividing them.
#pragma once

#include <cstdint>

namespace shardwise::kernels {

template <typename Integer>
constexpr Integer divide_up(Integer value, int64_t divisor) {
  return static_cast<Integer>((value + divisor - 1) / divisor);
}

template <typename Integer>
constexpr Integer round_up(Integer value, int64_t multiple) {
  return static_cast<Integer>(divide_up(value, multiple) * multiple);
}

struct Range {
  int32_t begin = 0;
  int32_t end = 0;

  [[nodiscard]] constexpr int32_t size() const { return end - begin; }
  [[nodiscard]] constexpr bool contains(int32_t index) const { return begin <= index && index < end; }
  [[nodiscard]] constexpr Range scaled(int32_t factor) const { return {begin * factor, end * factor}; }

  // Part `index` of `count` consecutive parts whose sizes differ by at most one, the larger ones first.
  [[nodiscard]] constexpr Range part(int32_t index, int32_t count) const {
    const int32_t smaller = size() / count;
    const int32_t larger_parts = size() % count;
    const int32_t first = begin + index * smaller + (index < larger_parts ? index : larger_parts);
    return {first, first + smaller + (index < larger_parts ? 1 : 0)};
  }

  friend constexpr bool operator==(const Range&, const Range&) = default;
};

}  // namespace shardwise::kernels
