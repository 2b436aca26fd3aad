// One rank's weights, gathered into a shard and named by their role in the transformer.
#pragma once

#include "kernels/shard.h"
#include "worker/checkpoint/checkpoint.h"
#include "worker/model/sharding.h"

namespace shardwise::worker {

struct Projection {
  kernels::MatrixId matrix{};
  std::optional<kernels::VectorId> bias;
};

struct LayerWeights {
  kernels::Norm attention_norm;
  Projection query_key_value;
  std::optional<kernels::Norm> query_norm;
  std::optional<kernels::Norm> key_norm;
  Projection attention_output;
  kernels::Norm feed_forward_norm;
  Projection up;  // With the gate, if there is one.
  Projection down;
};

struct Weights {
  kernels::DType precision = kernels::DType::kF32;
  kernels::MatrixId embedding{};
  std::optional<kernels::MatrixId> learned_positions;
  std::optional<kernels::VectorId> rotary_frequencies;
  std::vector<LayerWeights> layers;
  kernels::Norm final_norm;
  kernels::MatrixId head{};
};

// Adds the rank's matrices and vectors to `shard`, which then points into the checkpoint. Without a
// `precision`, it is the type in which the matrices are stored, or fp32 if they are of several types.
Weights gather_weights(const ModelSpec& spec, const Sharding& sharding, const Checkpoint& checkpoint,
                       std::optional<kernels::DType> precision, kernels::Shard& shard);

}  // namespace shardwise::worker
