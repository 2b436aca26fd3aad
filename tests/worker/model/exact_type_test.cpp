#include "worker/model/exact_type.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>

namespace shardwise::worker {
namespace {

using kernels::DType;

bool survives(DType type, float value) {
  std::byte element[2];
  store_element(type, value, element);
  return load_element(type, element) == value;
}

// Every sign and exponent, with fractions that just fit and just miss each type.
TEST(ExactType, AgreesWithARoundTripThroughEachType) {
  for (uint32_t high = 0; high < 512; ++high) {
    for (const uint32_t fraction : {0x0, 0x400000, 0x10000, 0x8000, 0x2000, 0x1000, 0x7FE000, 0x1}) {
      const auto value = std::bit_cast<float>(high << 23 | fraction);
      if (std::isnan(value)) continue;
      const DType expected = survives(DType::kBF16, value)  ? DType::kBF16
                             : survives(DType::kF16, value) ? DType::kF16
                                                            : DType::kF32;
      const float values[6] = {1, -2, 0, 0.5F, 3, value};
      const auto* const data = reinterpret_cast<const std::byte*>(values);
      ASSERT_EQ(narrowest_exact_type({{{data, DType::kF32, 2, 3, 12, 4}}}), expected) << value;
      ASSERT_EQ(narrowest_exact_type({{{data, DType::kF32, 3, 2, 4, 12}}}), expected) << value;
    }
  }
}

TEST(ExactType, OneTypeMustHoldEveryPart) {
  const float values[2] = {0x1p30F, 1 + 0x1p-10F};
  const auto part = [&](int index) {
    return kernels::MatrixView{reinterpret_cast<const std::byte*>(&values[index]), DType::kF32, 1, 1, 4, 4};
  };
  EXPECT_EQ(narrowest_exact_type({{part(0), part(1)}}), DType::kF32);
}

}  // namespace
}  // namespace shardwise::worker
