// A shard as a GPU holds it.
#pragma once

#include <optional>

#include "kernels/cuda/layout/gpu_layout.h"
#include "kernels/cuda/stream.h"

namespace shardwise::kernels::cuda {

class LoadedShard {
 public:
  // `threads` help to read the weights.
  LoadedShard(const Shard& shard, int32_t blocks, int32_t architecture, int32_t threads,
              const Stream& stream);

  [[nodiscard]] int32_t architecture() const { return architecture_; }
  [[nodiscard]] int32_t most_rows() const { return most_rows_; }
  [[nodiscard]] const AttentionShape& attention() const { return attention_; }
  [[nodiscard]] const MemoryLayout& layout() const { return layout_; }
  [[nodiscard]] const DeviceCache& cache() const { return cache_; }

  // For the offsets in layout().
  [[nodiscard]] std::byte* at(size_t offset) const { return memory_.get() + offset; }
  [[nodiscard]] const DeviceMatrix& matrix(MatrixId id) const { return matrices_[static_cast<size_t>(id)]; }
  // These two give null for nothing.
  [[nodiscard]] const float* vector(std::optional<VectorId> id) const;
  [[nodiscard]] RowsView view(const std::optional<Buffer>& buffer) const;

 private:
  int32_t architecture_;
  int32_t most_rows_;
  AttentionShape attention_;
  MemoryLayout layout_;
  DeviceCache cache_;
  DeviceMemory memory_;
  DeviceMemory cache_memory_;
  std::vector<DeviceMatrix> matrices_;
};

}  // namespace shardwise::kernels::cuda
