// What a running CUDA thread can ask of the emulator.
#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

// Those of the running thread.
extern uint3 threadIdx;
extern uint3 blockIdx;
extern dim3 blockDim;
extern dim3 gridDim;

namespace shardwise::emulator {

inline constexpr int kLanes = 32;
inline constexpr uint32_t kAllLanes = 0xFFFFFFFF;

// `thread` is called once for each thread of the grid, when the stream gets that far.
cudaError_t launch(const cudaLaunchConfig_t& config, std::span<const std::byte> argument,
                   std::function<void()> thread);

// Of the GPU that the running kernel was launched on.
int architecture();
std::span<std::byte> shared_memory();
// A fault that names the running thread.
[[noreturn]] void trap(const char* reason);

// The threads that meet must all come from the same line of the source.
void meet_block(int line);

enum class WarpOp : uint8_t {
  kSync,
  kShuffle,
  kLoadMatrices,
  kLoadMatricesTransposed,
  kMmaK8F16,
  kMmaK16F16,
  kMmaK16Bf16
};

// A lane's part in an instruction that the warp runs together.
struct Operands {
  uint4 a{};  // A shuffle's value and source lane, a row of a matrix, or a fragment.
  uint2 b{};
  float4 c{};
};

// Waits for the lanes of `mask`, and returns this one's result. Only kSync orders memory.
uint4 meet_warp(WarpOp op, uint32_t mask, const Operands& operands, int line);

struct PendingCopy {
  uint4* destination;
  const uint4* source;  // Null for zeros.
};

// The running thread's asynchronous copies.
std::vector<PendingCopy>& pending_copies();

}  // namespace shardwise::emulator
