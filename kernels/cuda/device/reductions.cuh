// Sums and maxima over threads. Every thread gets the result.
#pragma once

#include "kernels/cuda/device/launch.cuh"

namespace shardwise::kernels::cuda {

inline constexpr unsigned kWholeWarp = 0xFFFFFFFF;

struct Sum {
  __device__ float operator()(float left, float right) const { return left + right; }
};

struct Maximum {
  __device__ float operator()(float left, float right) const { return fmaxf(left, right); }
};

// Over each run of `lanes` neighbours, a power of two. The whole warp must call it.
template <typename Combine>
__device__ inline float reduce_lanes(float value, int lanes = kWarpSize) {
#pragma unroll
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    if (distance < lanes) value = Combine()(value, __shfl_xor_sync(kWholeWarp, value, distance));
  }
  return value;
}

// The whole block must call it. Its warps number a power of two, and `scratch` has a shared float for each.
template <typename Combine>
__device__ inline float reduce_block(float value, float* scratch) {
  const int warps = thread_count() / kWarpSize;
  value = reduce_lanes<Combine>(value);
  __syncthreads();  // An earlier call may still be reading the scratch.
  if (lane_index() == 0) scratch[warp_index()] = value;
  __syncthreads();
  return reduce_lanes<Combine>(scratch[lane_index() % warps], warps);
}

}  // namespace shardwise::kernels::cuda
