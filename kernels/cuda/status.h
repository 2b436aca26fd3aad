#pragma once

#include <cuda_runtime_api.h>

namespace shardwise::kernels::cuda {

// Throws std::runtime_error, "CUDA failed while DOING: ...", unless the status is a success.
void check(cudaError_t status, const char* doing);

}  // namespace shardwise::kernels::cuda
