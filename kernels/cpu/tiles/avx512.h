// What the two AVX-512 tile files share.
#pragma once

#include <immintrin.h>

#include "kernels/cpu/tiles/tile_loop.h"

namespace shardwise::kernels::cpu {

struct Avx512Vectors {
  using Vector = __m512;
  static constexpr int kLanes = 16;
  static constexpr int kRegisters = 32;

  static Vector load(const float* source) { return _mm512_loadu_ps(source); }
  static void store(Vector vector, float* destination) { _mm512_storeu_ps(destination, vector); }
  static Vector broadcast(float value) { return _mm512_set1_ps(value); }
};

}  // namespace shardwise::kernels::cpu
