#include "worker/model/model.h"

#include "worker/model/exact_type.h"
#include "worker/model/transformer.h"

namespace shardwise::worker {

Model build_model(const ModelSpec& spec, const TensorSource& tensors, int32_t rank, int32_t ranks,
                  const BuildOptions& options) {
  const Sharding sharding = shard_for_rank(spec, rank, ranks);
  kernels::Shard shard{.workspace = kernels::Workspace(options.step_rows)};
  const Weights weights = gather_weights(spec, sharding, tensors, options.precision, shard);
  shard.attention = {.layers = static_cast<int32_t>(spec.decoder.layers.size()),
                     .head_size = spec.decoder.attention.head_size,
                     .groups = sharding.groups,
                     .cache_type = weights.precision};
  shard.release_sources = [&tensors] { tensors.release_pages(); };
  shard.release_sources();
  for (kernels::Matrix& matrix : shard.matrices) {
    if (!options.narrows_exactly || matrix.type != kernels::DType::kF32) continue;
    matrix.type = narrowest_exact_type(matrix);
    shard.release_sources();
  }
  Programs programs =
      build_transformer(spec, sharding, weights, options.activation_type(weights.precision), shard.workspace);
  return {std::move(shard), std::move(programs)};
}

}  // namespace shardwise::worker
