#pragma once

#include <bit>
#include <cstdint>

namespace shardwise::emulator {

inline float from_bf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

// The product moves the exponent's bias, and normalises a subnormal.
inline float from_f16(uint16_t bits) {
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t magnitude = (bits & 0x7FFFU) << 13;
  if (magnitude >= 0x7C00U << 13) return std::bit_cast<float>(sign | 0x7F800000 | magnitude);
  return std::bit_cast<float>(sign | magnitude) * 0x1p112F;
}

}  // namespace shardwise::emulator
