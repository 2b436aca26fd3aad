// One rank's part of a model, ready for a backend.
#pragma once

#include <functional>

#include "kernels/shard.h"
#include "worker/model/spec.h"
#include "worker/model/tensor_source.h"

namespace shardwise::worker {

struct Programs {
  kernels::Program encode;  // From whole sources to their cross-attention keys and values. May be empty.
  kernels::Program decode;  // From the batch's tokens to the final hidden state of each output.
  kernels::Program head;    // From those to the answers. It may be run again with other questions.
};

struct Model {
  kernels::Shard shard;  // Its cache has the type of the model's precision.
  Programs programs;
};

struct BuildOptions {
  // If empty, the type in which the matrices are stored, or fp32 if they are of several types.
  std::optional<kernels::DType> precision;
  // The rest are the backend's.
  int32_t step_rows = 0;
  bool narrows_exactly = false;  // Whether to hold an fp32 matrix in 16 bits where that changes no value.
  std::function<kernels::DType(kernels::DType precision)> activation_type;
};

// The shard points into `tensors`, whose matrices are not copied yet. Throws if they do not fit the spec, or
// the model is too small for so many ranks.
Model build_model(const ModelSpec& spec, const TensorSource& tensors, int32_t rank, int32_t ranks,
                  const BuildOptions& options);

}  // namespace shardwise::worker
