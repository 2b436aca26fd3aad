// The one way that kernels are launched. Each takes a single struct, by value.
#pragma once

#include <cuda_runtime.h>

#include "kernels/cuda/status.h"
#include "kernels/range.h"

namespace shardwise::kernels::cuda {

inline constexpr int kWarpSize = 32;

struct Grid {
  int64_t columns = 1;  // blockIdx.x
  int64_t rows = 1;     // blockIdx.y, of which there may be 65,535
  int threads = 0;
  size_t shared_bytes = 0;  // At most 48 KiB, which every GPU grants unasked.
};

template <typename Arguments>
void launch(void (*kernel)(Arguments), const Grid& grid, cudaStream_t stream, const Arguments& arguments) {
  if (grid.columns == 0 || grid.rows == 0) return;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(grid.columns), static_cast<unsigned>(grid.rows));
  config.blockDim = dim3(grid.threads);
  config.dynamicSmemBytes = grid.shared_bytes;
  config.stream = stream;
  check(cudaLaunchKernelEx(&config, kernel, arguments), "launching a kernel");
}

__device__ inline int thread_index() { return static_cast<int>(threadIdx.x); }
__device__ inline int thread_count() { return static_cast<int>(blockDim.x); }
__device__ inline int lane_index() { return thread_index() % kWarpSize; }
__device__ inline int warp_index() { return thread_index() / kWarpSize; }
__device__ inline int block_column() { return static_cast<int>(blockIdx.x); }
__device__ inline int block_row() { return static_cast<int>(blockIdx.y); }

}  // namespace shardwise::kernels::cuda
