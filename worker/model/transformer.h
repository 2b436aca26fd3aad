// The forward pass of every family, written as lists of ops.
#pragma once

#include "worker/model/weights.h"

namespace shardwise::worker {

struct Programs {
  kernels::Program decode;  // From the batch's tokens to the final hidden state of each output.
  kernels::Program head;    // From those to the answers. It may be run again with other questions.
};

// Also lays out the shard's workspace and attention shape. `activation_type` is the backend's choice for the
// weights' precision.
Programs build_transformer(const ModelSpec& spec, const Sharding& sharding, const Weights& weights,
                           kernels::DType activation_type, kernels::Shard& shard);

}  // namespace shardwise::worker
