// Tiles in the compiler's own 128-bit vectors, which become NEON on Arm and SSE2 on x86.
#if defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "kernels/cpu/tiles/tile_loop.h"

namespace shardwise::kernels::cpu {
namespace {

struct Portable {
  using Vector [[gnu::vector_size(16)]] = float;
  using Words [[gnu::vector_size(16)]] = uint32_t;
  static constexpr int kLanes = 4;
  static constexpr int kRegisters = 32;

  template <typename Result>
  static Result load_as(const void* source) {
    Result result;
    std::memcpy(&result, source, sizeof result);
    return result;
  }

  static Vector load(const float* source) { return load_as<Vector>(source); }
  static void store(Vector vector, float* destination) { std::memcpy(destination, &vector, sizeof vector); }
  static Vector broadcast(float value) { return Vector{value, value, value, value}; }
  static Vector multiply_add(Vector left, Vector right, Vector sum) { return left * right + sum; }

  static Vector widen_even_bf16(const std::byte* source) {
    return reinterpret_cast<Vector>(load_as<Words>(source) << 16);
  }
  static Vector widen_odd_bf16(const std::byte* source) {
    return reinterpret_cast<Vector>(load_as<Words>(source) & 0xFFFF0000);
  }
  static Vector widen_f16(const std::byte* source) {
#if defined(__aarch64__)
    return vcvt_f32_f16(load_as<float16x4_t>(source));
#else
    using Halves [[gnu::vector_size(8)]] = uint16_t;
    const Words bits = __builtin_convertvector(load_as<Halves>(source), Words);
    const Words magnitude = (bits & 0x7FFF) << 13;
    // Multiplying moves the exponent's bias, and normalises subnormals with it.
    const Words finite = reinterpret_cast<Words>(reinterpret_cast<Vector>(magnitude) * 0x1p112F);
    const Words not_finite = reinterpret_cast<Words>(magnitude >= 0x0F800000) & 0x7F800000;
    return reinterpret_cast<Vector>(finite | not_finite | (bits & 0x8000) << 16);
#endif
  }
};

}  // namespace

const FloatTiles kPortableTiles = kFloatTilesOf<Portable>;

}  // namespace shardwise::kernels::cpu
