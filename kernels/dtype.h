// Floating-point element types, and exact scalar conversions between them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace shardwise::kernels {

enum class DType : uint8_t { kF32, kF16, kBF16 };

constexpr size_t size_of(DType type) { return type == DType::kF32 ? 4 : 2; }

constexpr std::string_view name_of(DType type) {
  return type == DType::kF32 ? "f32" : type == DType::kF16 ? "f16" : "bf16";
}

// `source` and `destination` need no alignment. Stores round to nearest, ties to even.
float load_element(DType type, const std::byte* source);
void store_element(DType type, float value, std::byte* destination);

}  // namespace shardwise::kernels
