// Every line of inline PTX, and all else that only nvcc can compile. The tests' emulator replaces this
// header.
//
// An instruction that the target lacks traps. Callers choose by compiled_architecture(), and the host never
// launches a kernel whose instructions are missing.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace shardwise::kernels::cuda::ptx {

__device__ constexpr int compiled_architecture() {
#ifdef __CUDA_ARCH__
  return __CUDA_ARCH__ / 10;
#else
  return 0;
#endif
}

// The block's dynamic shared memory, aligned to 16 bytes.
__device__ inline void* shared_memory() {
  extern __shared__ uint4 memory[];
  return memory;
}

__device__ inline uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// For data that this kernel reads once and does not write. It leaves the L1 cache to the data that is reused.
__device__ inline uint4 load_streaming(const void* source) {
  uint4 value;
#if __CUDA_ARCH__ >= 700
  asm("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
      : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
      : "l"(source));
#else
  value = __ldg(static_cast<const uint4*>(source));
#endif
  return value;
}

// sm_80. Starts to copy 16 bytes from global to shared memory, or to write zeros if not `present`.
__device__ inline void copy_async(void* destination, const void* source, bool present) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(destination)),
               "l"(source), "r"(present ? 16 : 0)
               : "memory");
#else
  __trap();
#endif
}

// sm_80. Waits for this thread's copies. Other threads see them after the next barrier.
__device__ inline void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#else
  __trap();
#endif
}

// sm_75. Four 8x8 matrices of 16-bit values. Lane l gives the address of row l % 8 of matrix l / 8, and gets
// from each the pair at row l / 4, columns 2 * (l % 4) and the next.
__device__ inline uint4 load_matrices(const void* row) {
  uint4 pairs{};
#if __CUDA_ARCH__ >= 750
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(pairs.x), "=r"(pairs.y), "=r"(pairs.z), "=r"(pairs.w)
               : "r"(shared_address(row))
               : "memory");
#else
  __trap();
#endif
  return pairs;
}

// sm_75. The same, with each matrix transposed.
__device__ inline uint4 load_matrices_transposed(const void* row) {
  uint4 pairs{};
#if __CUDA_ARCH__ >= 750
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(pairs.x), "=r"(pairs.y), "=r"(pairs.z), "=r"(pairs.w)
               : "r"(shared_address(row))
               : "memory");
#else
  __trap();
#endif
  return pairs;
}

// c[16][8] += a[16][k] x b[k][8] across a warp. With g = lane / 4 and t = 2 * (lane % 4), a lane holds the
// pairs a[g][t], a[g + 8][t], a[g][t + 8], a[g + 8][t + 8]; b[t][g], b[t + 8][g]; and c[g][t], c[g + 8][t].

// sm_75, k = 8
__device__ inline void mma_k8_f16(uint2 a, uint32_t b, float4& c) {
#if __CUDA_ARCH__ >= 750
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w)
      : "r"(a.x), "r"(a.y), "r"(b));
#else
  __trap();
#endif
}

// sm_80, k = 16
__device__ inline void mma_k16_f16(uint4 a, uint2 b, float4& c) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
#else
  __trap();
#endif
}

// sm_80, k = 16
__device__ inline void mma_k16_bf16(uint4 a, uint2 b, float4& c) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
#else
  __trap();
#endif
}

}  // namespace shardwise::kernels::cuda::ptx
