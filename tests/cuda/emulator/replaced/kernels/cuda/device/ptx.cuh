// Stands in for the product's header of the same name. Memory is touched here and not in the scheduler, so
// that the sanitizers see it as the calling thread's access.
#pragma once

#include "tests/cuda/emulator/intrinsics.h"

namespace shardwise::emulator {

inline void require_architecture(int first) {
  if (architecture() < first) trap("this GPU lacks the instruction");
}

enum class Space { kGlobal, kShared };

inline uint4* word_at(const void* pointer, Space space) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  if (address % sizeof(uint4) != 0) trap("an address is not aligned to 16 bytes");
  const bool shared = address - reinterpret_cast<uintptr_t>(shared_memory().data()) < shared_memory().size();
  if (shared != (space == Space::kShared)) trap("an address is in the wrong kind of memory");
  return static_cast<uint4*>(const_cast<void*>(pointer));
}

inline uint4 load_matrices(WarpOp op, const void* row, int line) {
  require_architecture(75);
  return meet_warp(op, kAllLanes, {.a = *word_at(row, Space::kShared)}, line);
}

inline float4 multiply(WarpOp op, int first_architecture, const Operands& operands, int line) {
  require_architecture(first_architecture);
  return std::bit_cast<float4>(meet_warp(op, kAllLanes, operands, line));
}

}  // namespace shardwise::emulator

namespace shardwise::kernels::cuda::ptx {

// Not a constant, so that one build serves every architecture.
inline int compiled_architecture() { return emulator::architecture(); }

inline void* shared_memory() { return emulator::shared_memory().data(); }

inline uint4 load_streaming(const void* source) { return *word_at(source, emulator::Space::kGlobal); }

// The copy lands as late as it may, and until then its destination holds NaN.
inline void copy_async(void* destination, const void* source, bool present) {
  emulator::require_architecture(80);
  uint4* const target = word_at(destination, emulator::Space::kShared);
  const uint4* const origin = word_at(source, emulator::Space::kGlobal);
  *target = {~0U, ~0U, ~0U, ~0U};
  emulator::pending_copies().push_back({target, present ? origin : nullptr});
}

inline void wait_for_copies() {
  emulator::require_architecture(80);
  for (const auto [destination, source] : emulator::pending_copies()) {
    *destination = source != nullptr ? *source : uint4{};
  }
  emulator::pending_copies().clear();
}

inline uint4 load_matrices(const void* row, int line = __builtin_LINE()) {
  return emulator::load_matrices(emulator::WarpOp::kLoadMatrices, row, line);
}

inline uint4 load_matrices_transposed(const void* row, int line = __builtin_LINE()) {
  return emulator::load_matrices(emulator::WarpOp::kLoadMatricesTransposed, row, line);
}

inline void mma_k8_f16(uint2 a, uint32_t b, float4& c, int line = __builtin_LINE()) {
  c = multiply(emulator::WarpOp::kMmaK8F16, 75, {{a.x, a.y}, {b}, c}, line);
}

inline void mma_k16_f16(uint4 a, uint2 b, float4& c, int line = __builtin_LINE()) {
  c = multiply(emulator::WarpOp::kMmaK16F16, 80, {a, b, c}, line);
}

inline void mma_k16_bf16(uint4 a, uint2 b, float4& c, int line = __builtin_LINE()) {
  c = multiply(emulator::WarpOp::kMmaK16Bf16, 80, {a, b, c}, line);
}

}  // namespace shardwise::kernels::cuda::ptx
