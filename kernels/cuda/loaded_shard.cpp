#include "kernels/cuda/loaded_shard.h"

#include "kernels/cuda/uploader.h"

namespace shardwise::kernels::cuda {

LoadedShard::LoadedShard(const Shard& shard, int32_t blocks, int32_t architecture, int32_t threads,
                         const Stream& stream)
    : architecture_(architecture),
      most_rows_(shard.workspace.rows()),
      attention_(shard.attention),
      layout_(shard),
      cache_(DeviceCache::of(shard.attention)),
      memory_(allocate_on_device(layout_.bytes)),
      cache_memory_(allocate_on_device(blocks * cache_.block_bytes())) {
  // Kernels read the padding of weights, activations and cached heads as zeros.
  cache_.data = cache_memory_.get();
  stream.clear(memory_.get(), layout_.bytes);
  stream.clear(cache_.data, blocks * cache_.block_bytes());

  for (size_t index = 0; index < shard.vectors.size(); ++index) {
    const std::vector<float>& vector = shard.vectors[index];
    stream.upload(at(layout_.vectors[index]), vector.data(), vector.size() * sizeof(float));
  }
  Uploader uploader(stream, threads);
  for (size_t index = 0; index < shard.matrices.size(); ++index) {
    DeviceMatrix& matrix = matrices_.emplace_back(DeviceMatrix::of(shard.matrices[index]));
    matrix.data = at(layout_.matrices[index]);
    uploader.upload(shard.matrices[index], matrix);
    shard.release_sources();
  }
  stream.finish();
}

const float* LoadedShard::vector(std::optional<VectorId> id) const {
  return id ? reinterpret_cast<const float*>(at(layout_.vectors[static_cast<size_t>(*id)])) : nullptr;
}

RowsView LoadedShard::view(const std::optional<Buffer>& buffer) const {
  return buffer ? RowsView::of(*buffer, at(layout_.workspace)) : RowsView{};
}

}  // namespace shardwise::kernels::cuda
