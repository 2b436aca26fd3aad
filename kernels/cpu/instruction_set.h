// The kernels for one kind of CPU, chosen at run time.
#pragma once

#include <string_view>
#include <vector>

#include "kernels/cpu/tiles/tile.h"
#include "kernels/cpu/vector_kernels.h"

namespace shardwise::kernels::cpu {

struct InstructionSet {
  std::string_view name;
  const VectorKernels* vectors = nullptr;
  const FloatTiles* float_tiles = nullptr;
  TileFunction bf16_tile = nullptr;  // Null without a bf16 dot product.

  // The fastest input type for panels of this type.
  [[nodiscard]] DType input_type_for(DType panel_type) const;
  [[nodiscard]] TileFunction tile(DType input_type, DType panel_type) const;
};

// Those that this CPU can run, fastest first.
std::vector<InstructionSet> supported_instruction_sets();

// The fastest, or the one that SHARDWISE_CPU_KERNELS names. Throws if this CPU cannot run that one.
InstructionSet choose_instruction_set();

}  // namespace shardwise::kernels::cpu
