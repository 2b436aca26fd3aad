#include "kernels/cpu/tiles/avx512.h"

namespace shardwise::kernels::cpu {
namespace {

// The masked forms with every lane on: g++ 12 warns about the plain ones' own undefined operand.
constexpr __mmask16 kAllLanes = 0xFFFF;

struct Avx512 : Avx512Vectors {
  static Vector multiply_add(Vector left, Vector right, Vector sum) {
    return _mm512_fmadd_ps(left, right, sum);
  }

  static Vector widen_even_bf16(const std::byte* source) {
    return _mm512_castsi512_ps(_mm512_maskz_slli_epi32(kAllLanes, _mm512_load_si512(source), 16));
  }
  static Vector widen_odd_bf16(const std::byte* source) {
    return _mm512_castsi512_ps(_mm512_and_si512(_mm512_load_si512(source), _mm512_set1_epi32(-0x10000)));
  }
  static Vector widen_f16(const std::byte* source) {
    return _mm512_maskz_cvtph_ps(kAllLanes, _mm256_load_si256(reinterpret_cast<const __m256i*>(source)));
  }
};

}  // namespace

const FloatTiles kAvx512Tiles = kFloatTilesOf<Avx512>;

}  // namespace shardwise::kernels::cpu
