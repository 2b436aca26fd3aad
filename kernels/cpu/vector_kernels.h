// The vectorised loops around the matrix products, compiled once for each instruction set.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/ops.h"

namespace shardwise::kernels::cpu {

struct NormRow {
  float* values = nullptr;        // [width]
  const float* addend = nullptr;  // Added to `values` first, in place, unless null.
  int32_t width = 0;
  NormKind kind = NormKind::kRms;
  float epsilon = 0;
  const float* scale = nullptr;  // Null for no norm.
  const float* shift = nullptr;  // May be null.
  bool replaces_values = false;
  std::byte* output = nullptr;  // May be `values`.
  DType output_type = DType::kF32;
};

// A finished tile on its way to the output buffer.
struct TileOutput {
  const float* sums = nullptr;  // [rows][kTileColumns]; if gated, the gates fill the first half of each row.
  int32_t rows = 0;
  int32_t width = 0;
  bool gated = false;
  const float* bias = nullptr;  // Both null, or [width].
  const float* up_bias = nullptr;
  Activation activation = Activation::kNone;
  std::byte* output = nullptr;
  size_t output_stride = 0;
  DType output_type = DType::kF32;
};

// The running softmax of one query.
struct SoftmaxState {
  float maximum;
  float sum;
};

// One more run of keys for one query.
struct SoftmaxRun {
  float* scores = nullptr;  // [count], unscaled. Overwritten.
  int32_t count = 0;        // A multiple of 16.
  Range visible;            // May be empty.
  float scale = 1;
  const float* bias = nullptr;  // [count], added after scaling, or null.
  SoftmaxState* state = nullptr;
  float* weighted_values = nullptr;  // [value_width], rescaled to the new maximum.
  int32_t value_width = 0;
  std::byte* weights = nullptr;  // [count], not yet divided by the sum.
  DType weight_type = DType::kF32;
};

struct VectorKernels {
  void (*scale_and_convert)(const float* values, int32_t count, float scale, DType type, std::byte* output);
  // So many lines of a 16-bit panel, into twice as many of an fp32 one.
  void (*widen_panel)(DType type, const std::byte* panel, int32_t lines, float* output);
  void (*normalise)(const NormRow& row);
  void (*finish_tile)(const TileOutput& tile);
  // `angles` holds head_size / 2 cosines, then as many sines.
  void (*rotate)(float* head, const float* angles, int32_t head_size);
  void (*continue_softmax)(const SoftmaxRun& run);

  // maxima[g] = the largest values[i] with i % groups == g. Returns whether every value is finite.
  bool (*fold_maxima)(const float* values, int32_t count, float* maxima, int32_t groups);
  // Writes the indices of the values that are at least `threshold`, and returns how many there are.
  int32_t (*find_at_least)(const float* values, int32_t count, float threshold, int32_t* indices);
  // The sum of exp((value - maximum) / temperature).
  float (*sum_exponentials)(const float* values, int32_t count, float maximum, float temperature);
};

const VectorKernels& portable_vector_kernels();
const VectorKernels& avx2_vector_kernels();
const VectorKernels& avx512_vector_kernels();

}  // namespace shardwise::kernels::cpu
