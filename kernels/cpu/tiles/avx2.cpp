#include <immintrin.h>

#include "kernels/cpu/tiles/tile_loop.h"

namespace shardwise::kernels::cpu {
namespace {

struct Avx2 {
  using Vector = __m256;
  static constexpr int kLanes = 8;
  static constexpr int kRegisters = 16;

  static Vector load(const float* source) { return _mm256_loadu_ps(source); }
  static void store(Vector vector, float* destination) { _mm256_storeu_ps(destination, vector); }
  static Vector broadcast(float value) { return _mm256_set1_ps(value); }
  static Vector multiply_add(Vector left, Vector right, Vector sum) {
    return _mm256_fmadd_ps(left, right, sum);
  }

  static __m256i load_pairs(const std::byte* source) {
    return _mm256_load_si256(reinterpret_cast<const __m256i*>(source));
  }
  static Vector widen_even_bf16(const std::byte* source) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(load_pairs(source), 16));
  }
  static Vector widen_odd_bf16(const std::byte* source) {
    return _mm256_castsi256_ps(_mm256_and_si256(load_pairs(source), _mm256_set1_epi32(-0x10000)));
  }
  static Vector widen_f16(const std::byte* source) {
    return _mm256_cvtph_ps(_mm_load_si128(reinterpret_cast<const __m128i*>(source)));
  }
};

}  // namespace

const FloatTiles kAvx2Tiles = kFloatTilesOf<Avx2>;

}  // namespace shardwise::kernels::cpu
