// One rank's weights, gathered into a shard and named by their role in the transformer.
#pragma once

#include "kernels/shard.h"
#include "worker/model/sharding.h"
#include "worker/model/tensor_source.h"

namespace shardwise::worker {

struct Projection {
  kernels::MatrixId matrix{};
  std::optional<kernels::VectorId> bias;
};

struct AttentionWeights {
  kernels::Norm norm;
  Projection input;  // To the queries, keys and values; in cross-attention, to the queries alone.
  std::optional<kernels::Norm> query_norm;
  std::optional<kernels::Norm> key_norm;
  Projection output;
};

struct LayerWeights {
  AttentionWeights attention;
  std::optional<AttentionWeights> cross_attention;
  std::optional<Projection> source_key_value;
  kernels::Norm feed_forward_norm;
  Projection up;  // With the gate, if there is one.
  Projection down;
};

struct StackWeights {
  kernels::MatrixId embedding{};
  std::optional<kernels::MatrixId> position_table;
  std::optional<kernels::VectorId> rotary_frequencies;
  std::optional<kernels::DistanceBias> distance_bias;
  std::vector<LayerWeights> layers;
  std::optional<kernels::Norm> outer_norm;
};

struct Weights {
  kernels::DType precision = kernels::DType::kF32;
  std::optional<StackWeights> encoder;
  StackWeights decoder;
  Projection head;
};

// Adds the rank's matrices and vectors to `shard`, which then points into `tensors`.
Weights gather_weights(const ModelSpec& spec, const Sharding& sharding, const TensorSource& tensors,
                       std::optional<kernels::DType> precision, kernels::Shard& shard);

}  // namespace shardwise::worker
