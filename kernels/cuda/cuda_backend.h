#pragma once

#include <memory>

#include "kernels/backend.h"
#include "kernels/cuda/stream.h"

namespace shardwise::kernels::cuda {

// How a GPU reaches the other ranks' GPUs.
class DeviceReducer {
 public:
  virtual ~DeviceReducer() = default;

  // Puts the sum on the stream, which may be capturing.
  virtual void all_reduce(float* values, size_t count, cudaStream_t stream) = 0;
  // Throws if a peer or the link to it has failed.
  virtual void check_peers() = 0;
};

struct BackendOptions {
  int32_t threads = 1;  // For reading the weights.
  Seconds timeout{60};  // For any one wait.
};

// For the calling thread's current GPU. `reducer` may be null if there are no peers.
// After Backend::run has thrown, the GPU may be stuck: end the process without destroying the backend.
std::unique_ptr<Backend> make_backend(const BackendOptions& options, std::unique_ptr<DeviceReducer> reducer);

}  // namespace shardwise::kernels::cuda
