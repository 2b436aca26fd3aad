#include "kernels/cpu/instruction_set.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hwy/targets.h>

#include <cstdlib>
#include <stdexcept>

namespace shardwise::kernels::cpu {

DType InstructionSet::input_type_for(DType panel_type) const {
  return panel_type == DType::kBF16 && bf16_tile != nullptr ? DType::kBF16 : DType::kF32;
}

TileFunction InstructionSet::tile(DType input_type, DType panel_type) const {
  if (input_type == DType::kBF16) return bf16_tile;
  if (panel_type == DType::kF32) return float_tiles->f32;
  return panel_type == DType::kF16 ? float_tiles->f16 : float_tiles->bf16;
}

std::vector<InstructionSet> supported_instruction_sets() {
  std::vector<InstructionSet> sets;
#if defined(__x86_64__)
  const int64_t targets = hwy::SupportedTargets();
  if ((targets & HWY_AVX3) != 0) {
    if (__builtin_cpu_supports("avx512bf16")) {
      sets.push_back({"avx512-bf16", &avx512_vector_kernels(), &kAvx512Tiles, kAvx512Bf16Tile});
    }
    sets.push_back({"avx512", &avx512_vector_kernels(), &kAvx512Tiles});
  }
  if ((targets & HWY_AVX2) != 0) sets.push_back({"avx2", &avx2_vector_kernels(), &kAvx2Tiles});
#endif
  sets.push_back({"portable", &portable_vector_kernels(), &kPortableTiles});
  return sets;
}

InstructionSet choose_instruction_set() {
  const char* const wanted = std::getenv("SHARDWISE_CPU_KERNELS");
  std::vector<std::string_view> names;
  for (const InstructionSet& set : supported_instruction_sets()) {
    if (wanted == nullptr || set.name == wanted) return set;
    names.push_back(set.name);
  }
  throw std::runtime_error(fmt::format("SHARDWISE_CPU_KERNELS is '{}', but this CPU runs only: {}", wanted,
                                       fmt::join(names, ", ")));
}

}  // namespace shardwise::kernels::cpu
