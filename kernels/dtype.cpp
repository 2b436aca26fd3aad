#include "kernels/dtype.h"

#include <bit>
#include <cmath>
#include <cstring>

namespace shardwise::kernels {
namespace {

constexpr uint32_t kExponentRebias = (127 - 15) << 23;

// Shifts right, rounding to nearest with ties to even.
constexpr uint32_t shift_rounded(uint32_t bits, int shift) {
  return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

float from_f16(uint32_t bits) {
  const uint32_t magnitude = bits & 0x7FFF;
  float value = std::bit_cast<float>((magnitude << 13) + kExponentRebias);
  if (magnitude < 0x0400) value = static_cast<float>(magnitude) * 0x1p-24F;
  if (magnitude >= 0x7C00) value = std::bit_cast<float>(magnitude << 13 | 0x7F800000);
  return (bits & 0x8000) != 0 ? -value : value;
}

uint16_t to_f16(float value) {
  const uint32_t sign = std::signbit(value) ? 0x8000 : 0;
  const float magnitude = std::fabs(value);
  if (std::isnan(value)) return 0x7E00;
  if (magnitude >= 65520.0F) return sign | 0x7C00;
  if (magnitude < 0x1p-14F) return sign | std::lrint(magnitude * 0x1p24F);
  return sign | shift_rounded(std::bit_cast<uint32_t>(magnitude) - kExponentRebias, 13);
}

uint16_t to_bf16(float value) {
  return std::isnan(value) ? 0x7FC0 : shift_rounded(std::bit_cast<uint32_t>(value), 16);
}

}  // namespace

float load_element(DType type, const std::byte* source) {
  if (type == DType::kF32) {
    float value = 0;
    std::memcpy(&value, source, sizeof value);
    return value;
  }
  uint16_t bits = 0;
  std::memcpy(&bits, source, sizeof bits);
  return type == DType::kF16 ? from_f16(bits) : std::bit_cast<float>(uint32_t{bits} << 16);
}

void store_element(DType type, float value, std::byte* destination) {
  if (type == DType::kF32) {
    std::memcpy(destination, &value, sizeof value);
    return;
  }
  const uint16_t bits = type == DType::kF16 ? to_f16(value) : to_bf16(value);
  std::memcpy(destination, &bits, sizeof bits);
}

}  // namespace shardwise::kernels
