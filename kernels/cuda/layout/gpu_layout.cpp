#include "kernels/cuda/layout/gpu_layout.h"

#include <algorithm>
#include <utility>

namespace shardwise::kernels::cuda {

DType activation_type(int32_t architecture, DType precision) {
  const int32_t needed = precision == DType::kBF16 ? kFirstBf16Architecture : kFirstF16Architecture;
  return architecture >= needed ? precision : DType::kF32;
}

DeviceMatrix DeviceMatrix::of(const Matrix& matrix) {
  return {.type = matrix.type,
          .gated = matrix.gated,
          .rows = matrix.outputs() * (matrix.gated ? 2 : 1),
          .inputs = matrix.inputs()};
}

DeviceCache DeviceCache::of(const AttentionShape& shape) {
  return {.type = shape.cache_type,
          .layers = shape.layers,
          .kv_heads = shape.kv_heads(),
          .head_size = shape.head_size};
}

MemoryLayout::MemoryLayout(const Shard& shard) {
  // As cudaMalloc aligns, and as cuBLAS demands of its workspace.
  const auto place = [&](size_t size) { return std::exchange(bytes, bytes + round_up(size, 256)); };

  int32_t product_columns = 0;
  size_t widened_bytes = 0;
  for (const Matrix& source : shard.matrices) {
    DeviceMatrix matrix = DeviceMatrix::of(source);
    matrices.push_back(place(matrix.rows * matrix.stride()));
    product_columns = std::max(product_columns, std::min(matrix.rows, kProductColumns));
    // Any 16-bit matrix may meet fp32 rows: a model can ask for them where fp16 would overflow.
    if (std::exchange(matrix.type, DType::kF32) != DType::kF32) {
      widened_bytes = std::max(widened_bytes, std::min(matrix.rows, kWidenedRows) * matrix.stride());
    }
  }
  for (const std::vector<float>& vector : shard.vectors)
    vectors.push_back(place(vector.size() * sizeof(float)));
  weight_bytes = bytes;

  const int32_t rows = shard.workspace.rows();
  workspace = place(shard.workspace.bytes());
  logits = shard.logit_buffer();
  logits.offset = place(std::min(rows, kLogitRows) * logits.stride);
  products = Workspace(1).add(product_columns, DType::kF32);
  products.offset = place(std::max(rows, 1) * products.stride);
  widened = place(widened_bytes);
  attention_partials =
      place(sizeof(float) * kMostSplitBlocks * kSplitQueries * (shard.attention.head_size + 2));
  // Room for a few queries that ask for every token, or for hundreds of ordinary ones.
  slice_result_bytes = 8 * sizeof(Candidate) * round_up(logits.width, kSliceTokens);
  slice_results = place(slice_result_bytes);
  blas_workspace = place(kBlasWorkspaceBytes);
}

Footprint footprint(const Shard& shard) {
  const MemoryLayout layout(shard);
  return {.weights = layout.weight_bytes,
          .working = layout.bytes - layout.weight_bytes + kUploadBytes,
          .block = DeviceCache::of(shard.attention).block_bytes()};
}

}  // namespace shardwise::kernels::cuda
