#include "kernels/dtype.h"

#include <gtest/gtest.h>

#include <cmath>

namespace shardwise::kernels {
namespace {

float value_of(DType type, uint16_t bits) {
  return load_element(type, reinterpret_cast<const std::byte*>(&bits));
}

uint16_t bits_of(DType type, float value) {
  uint16_t bits = 0;
  store_element(type, value, reinterpret_cast<std::byte*>(&bits));
  return bits;
}

// Every finite value from IEEE 754's definition, and every boundary between two of them.
void check_format(DType type, int fraction_bits, int exponent_bias) {
  const int infinity = (2 * exponent_bias + 1) << fraction_bits;
  const auto defined = [&](int bits) {
    const int exponent = bits >> fraction_bits;
    const int significand = bits % (1 << fraction_bits) + (exponent > 0 ? 1 << fraction_bits : 0);
    return std::ldexp(significand, std::max(exponent, 1) - exponent_bias - fraction_bits);
  };
  for (int bits = 0; bits < infinity; ++bits) {
    ASSERT_EQ(value_of(type, bits), defined(bits));
    ASSERT_EQ(value_of(type, bits | 0x8000), -defined(bits));
    const auto halfway = static_cast<float>((defined(bits) + defined(bits + 1)) / 2);
    ASSERT_EQ(bits_of(type, std::nextafter(halfway, 0.0F)), bits);
    ASSERT_EQ(bits_of(type, -halfway), (bits + bits % 2) | 0x8000);
    ASSERT_EQ(bits_of(type, std::nextafter(halfway, INFINITY)), bits + 1);
  }
  EXPECT_EQ(value_of(type, infinity), INFINITY);
  EXPECT_TRUE(std::isnan(value_of(type, bits_of(type, NAN))));
}

TEST(DType, F16FollowsTheStandard) { check_format(DType::kF16, 10, 15); }

TEST(DType, BF16FollowsTheStandard) { check_format(DType::kBF16, 7, 127); }

}  // namespace
}  // namespace shardwise::kernels
