// The forward pass of every family, written as lists of ops.
#pragma once

#include "worker/model/model.h"
#include "worker/model/weights.h"

namespace shardwise::worker {

// `activation_type` is the backend's choice for the weights' precision.
Programs build_transformer(const ModelSpec& spec, const Sharding& sharding, const Weights& weights,
                           kernels::DType activation_type, kernels::Workspace& workspace);

}  // namespace shardwise::worker
