#include "kernels/cuda/status.h"

#include <fmt/core.h>

#include <stdexcept>

namespace shardwise::kernels::cuda {

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  const bool out_of_memory = status == cudaErrorMemoryAllocation;
  throw std::runtime_error(fmt::format("CUDA failed while {}: {} ({}){}", doing, cudaGetErrorString(status),
                                       cudaGetErrorName(status),
                                       out_of_memory ? "; lower --kv-memory or --memory-fraction" : ""));
}

}  // namespace shardwise::kernels::cuda
