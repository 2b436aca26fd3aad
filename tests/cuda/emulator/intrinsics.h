// What nvcc gives a kernel without being asked. It is included ahead of every .cu file that g++ compiles.
#pragma once

#include <cuda_runtime.h>
#include <math.h>

#include <atomic>
#include <bit>

#include "tests/cuda/emulator/thread.h"

#define __launch_bounds__(...)

// Preferred to the header's own template, which would lose the argument's type.
template <typename Argument>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Argument),
                               const Argument& argument) {
  static_assert(std::is_trivially_copyable_v<Argument>);
  Argument copy = argument;
#if __has_builtin(__builtin_clear_padding)
  __builtin_clear_padding(&copy);  // Leftovers there could pass for pointers.
#endif
  return shardwise::emulator::launch(*config, std::as_bytes(std::span(&copy, 1)), [=] { kernel(copy); });
}

inline void __syncthreads(int line = __builtin_LINE()) { shardwise::emulator::meet_block(line); }

inline void __syncwarp(unsigned mask = shardwise::emulator::kAllLanes, int line = __builtin_LINE()) {
  meet_warp(shardwise::emulator::WarpOp::kSync, mask, {}, line);
}

namespace shardwise::emulator {

inline unsigned own_lane() {
  return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % kLanes;
}

// A source outside the warp leaves the lane its own value.
template <typename Value>
Value shuffle(unsigned mask, Value value, unsigned source, int line) {
  const Operands operands{.a = {std::bit_cast<uint32_t>(value), source < kLanes ? source : own_lane()}};
  return std::bit_cast<Value>(meet_warp(WarpOp::kShuffle, mask, operands, line).x);
}

// A type of its own, so that a shuffle's width, which is not modelled, cannot be taken for it.
struct Line {
  explicit Line(int line = __builtin_LINE()) : number(line) {}
  int number;
};

}  // namespace shardwise::emulator

template <typename Value>
Value __shfl_sync(unsigned mask, Value value, int source,
                  shardwise::emulator::Line line = shardwise::emulator::Line()) {
  return shardwise::emulator::shuffle(mask, value, source & (shardwise::emulator::kLanes - 1), line.number);
}

template <typename Value>
Value __shfl_xor_sync(unsigned mask, Value value, int bits,
                      shardwise::emulator::Line line = shardwise::emulator::Line()) {
  return shardwise::emulator::shuffle(mask, value, shardwise::emulator::own_lane() ^ bits, line.number);
}

template <typename Value>
Value __shfl_up_sync(unsigned mask, Value value, unsigned distance,
                     shardwise::emulator::Line line = shardwise::emulator::Line()) {
  return shardwise::emulator::shuffle(mask, value, shardwise::emulator::own_lane() - distance, line.number);
}

template <typename Value>
Value atomicAdd(Value* address, std::type_identity_t<Value> value) {
  return std::atomic_ref(*address).fetch_add(value, std::memory_order_relaxed);
}

inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
// The name is a macro because newer C libraries declare the function.
#define rsqrtf(value) (1 / sqrtf(value))
