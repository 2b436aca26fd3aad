// How a shard lies in a GPU's memory. This needs no CUDA, so a plan can be made where there is none.
#pragma once

#include "kernels/backend.h"

namespace shardwise::kernels::cuda {

// Architectures are compute capabilities times ten: 75 is a T4.
inline constexpr int32_t kFirstF16Architecture = 70;
inline constexpr int32_t kFirstMmaArchitecture = 75;
inline constexpr int32_t kFirstBf16Architecture = 80;

// Enough to keep the tensor cores busy, and few enough that a prompt holds up other streams only briefly.
inline constexpr int32_t kStepRows = 2048;

// fp32 where the GPU has no fast arithmetic in the weights' type. They are then widened as they are used.
DType activation_type(int32_t architecture, DType precision);

// Row-major, with each row padded with zeros to whole cache lines. A gated matrix alternates between a gate's
// row and its up's, so that the two factors of an output are always computed together.
struct DeviceMatrix {
  std::byte* data = nullptr;
  DType type = DType::kF32;
  bool gated = false;
  int32_t rows = 0;
  int32_t inputs = 0;

  static DeviceMatrix of(const Matrix& matrix);
  [[nodiscard]] constexpr size_t stride() const { return round_up(inputs * size_of(type), 64); }
  [[nodiscard]] constexpr RowsView view() const { return {data, stride(), inputs, type}; }
};

// [block][layer][KV head][keys, values][slot][head size, padded with zeros to a multiple of 8]
struct DeviceCache {
  std::byte* data = nullptr;
  DType type = DType::kF32;
  int32_t layers = 0;
  int32_t kv_heads = 0;
  int32_t head_size = 0;

  static DeviceCache of(const AttentionShape& shape);
  [[nodiscard]] constexpr size_t slot_bytes() const { return round_up(head_size, 8) * size_of(type); }
  // From a key to its value.
  [[nodiscard]] constexpr size_t value_offset() const { return kBlockTokens * slot_bytes(); }
  [[nodiscard]] constexpr size_t block_bytes() const { return 2 * value_offset() * kv_heads * layers; }
  [[nodiscard]] constexpr std::byte* key(int32_t block, int32_t layer, int32_t head, int32_t position) const {
    return data + block * block_bytes() + (layer * kv_heads + head) * 2 * value_offset() +
           position % kBlockTokens * slot_bytes();
  }
};

// The limits from which the scratch memory is sized.
inline constexpr int32_t kLogitRows = 256;  // Outputs that the head runs over at a time.
inline constexpr int32_t kProductColumns =
    32768;                                     // Of a cuBLAS product that still needs its bias or activation.
inline constexpr int32_t kWidenedRows = 1024;  // Of a 16-bit matrix, copied to fp32 for cuBLAS.
inline constexpr int32_t kSplitQueries = 4;    // In one item of split attention.
inline constexpr int32_t kMostSplitBlocks = 1024;  // Items times splits, when there is more than one split.
inline constexpr int32_t kSliceTokens = 4096;      // Logits that one thread block searches.
inline constexpr size_t kUploadBytes = 32 << 20;   // Of weights, on their way in.
inline constexpr size_t kBlasWorkspaceBytes = 32 << 20;  // What cuBLAS asks for on an H100; less elsewhere.

// Everything but the KV cache is one allocation, and these are offsets into it.
struct MemoryLayout {
  std::vector<size_t> matrices;
  std::vector<size_t> vectors;
  size_t weight_bytes = 0;  // The weights come first.

  size_t workspace = 0;
  Buffer logits;
  Buffer products;
  size_t widened = 0;
  size_t attention_partials = 0;
  size_t slice_results = 0;
  size_t slice_result_bytes = 0;
  size_t blas_workspace = 0;
  size_t bytes = 0;

  explicit MemoryLayout(const Shard& shard);
};

Footprint footprint(const Shard& shard);

}  // namespace shardwise::kernels::cuda
