// The layout of every right-hand side of a product on the CPU: weights, cached keys and cached values.
//
// A panel is 16 columns, stored as one cache line after another down the summed axis, its depth. A line holds
// one fp32 element of each column, or two 16-bit ones. A vector lane therefore follows one column from top to
// bottom, and each output is summed in the same order whatever the rows, the tiling or the threads.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/dtype.h"
#include "kernels/range.h"

namespace shardwise::kernels::cpu {

inline constexpr int32_t kPanelColumns = 16;
inline constexpr size_t kLineBytes = 64;

constexpr int32_t depth_per_line(DType type) { return type == DType::kF32 ? 1 : 2; }

constexpr int32_t lines_for_depth(DType type, int32_t depth) {
  return divide_up(depth, depth_per_line(type));
}

// bf16 pairs sit side by side, as the dot-product instruction takes them. fp16 keeps the two depths in the
// two halves of the line, as the conversion instruction takes them.
constexpr size_t offset_in_panel(DType type, size_t depth, size_t column) {
  switch (type) {
    case DType::kF32:
      return depth * kLineBytes + column * 4;
    case DType::kF16:
      return depth * (kLineBytes / 2) + column * 2;
    case DType::kBF16:
      return depth / 2 * kLineBytes + column * 4 + depth % 2 * 2;
  }
  return 0;
}

}  // namespace shardwise::kernels::cpu
