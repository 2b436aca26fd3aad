// Loads, stores and products of the three element types.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "kernels/cuda/device/ptx.cuh"
#include "kernels/cuda/layout/gpu_layout.h"

namespace shardwise::kernels::cuda {

__device__ inline float widen(DType type, uint32_t bits) {
  return type == DType::kF16 ? __half2float(__ushort_as_half(static_cast<uint16_t>(bits)))
                             : __uint_as_float(bits << 16);
}

__device__ inline uint32_t narrow(DType type, float value) {
  return type == DType::kF16 ? __half_as_ushort(__float2half_rn(value))
                             : __bfloat16_as_ushort(__float2bfloat16_rn(value));
}

__device__ inline uint32_t narrow_pair(DType type, float first, float second) {
  return narrow(type, first) | narrow(type, second) << 16;
}

__device__ inline float load(DType type, const std::byte* source) {
  if (type == DType::kF32) return *reinterpret_cast<const float*>(source);
  return widen(type, *reinterpret_cast<const uint16_t*>(source));
}

__device__ inline void store(DType type, float value, std::byte* destination) {
  if (type == DType::kF32) {
    *reinterpret_cast<float*>(destination) = value;
  } else {
    *reinterpret_cast<uint16_t*>(destination) = static_cast<uint16_t>(narrow(type, value));
  }
}

// Eight elements as they are stored. Loading is kept apart from widening, so that many loads can be in
// flight.
template <DType kType>
struct Octet {
  static constexpr int kSize = 8;
  static constexpr int kWords = kType == DType::kF32 ? 2 : 1;

  uint4 words[kWords] = {};

  __device__ static Octet streamed(const std::byte* source) {
    Octet octet;
#pragma unroll
    for (int word = 0; word < kWords; ++word)
      octet.words[word] = ptx::load_streaming(source + word * sizeof(uint4));
    return octet;
  }

  __device__ static Octet cached(const std::byte* source) { return *reinterpret_cast<const Octet*>(source); }

  // `index` must be known at compile time, or the words leave the registers.
  __device__ float operator[](int index) const {
    const int place = index * kWords / 2;
    const uint4& word = words[place / 4];
    const uint32_t bits = place % 4 == 0   ? word.x
                          : place % 4 == 1 ? word.y
                          : place % 4 == 2 ? word.z
                                           : word.w;
    return kType == DType::kF32 ? __uint_as_float(bits)
                                : widen(kType, index % 2 == 0 ? bits & 0xFFFF : bits >> 16);
  }
};

// c[16][8] += a[16][16] x b[16][8] on tensor cores. See ptx.cuh for which lane holds what.
template <DType kType>
__device__ inline void multiply_fragments(uint4 a, uint2 b, float4& c) {
  if (kType == DType::kBF16) {
    ptx::mma_k16_bf16(a, b, c);
  } else if (ptx::compiled_architecture() >= 80) {
    ptx::mma_k16_f16(a, b, c);
  } else {
    ptx::mma_k8_f16({a.x, a.y}, b.x, c);
    ptx::mma_k8_f16({a.z, a.w}, b.y, c);
  }
}

}  // namespace shardwise::kernels::cuda
