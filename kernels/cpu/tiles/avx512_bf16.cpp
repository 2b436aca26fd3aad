#include "kernels/cpu/tiles/avx512.h"

namespace shardwise::kernels::cpu {
namespace {

// Each 32-bit lane of both operands is a pair of bf16 values, so one instruction takes a whole line.
struct Bf16DotProduct : Avx512Vectors {
  static constexpr int kStepsPerLine = 1;

  static Vector weights(const std::byte* line, int /*step*/, int /*column*/) { return _mm512_load_ps(line); }
  static Vector multiply_add(Vector left, Vector right, Vector sum) {
    return _mm512_dpbf16_ps(sum, reinterpret_cast<__m512bh>(left), reinterpret_cast<__m512bh>(right));
  }
};

}  // namespace

const TileFunction kAvx512Bf16Tile = multiply_tile<Bf16DotProduct>;

}  // namespace shardwise::kernels::cpu
