// Rows times a packed matrix, for any number of rows: the one blocking driver above every tile.
#pragma once

#include "kernels/cpu/instruction_set.h"
#include "kernels/cpu/packed_matrix.h"
#include "kernels/team.h"

namespace shardwise::kernels::cpu {

struct Matmul {
  int32_t rows = 0;
  RowsView input;
  const PackedMatrix* matrix = nullptr;
  const float* bias = nullptr;
  Activation activation = Activation::kNone;
  RowsView output;
};

void multiply(const Matmul& matmul, const InstructionSet& instructions, Team::Member& member);

}  // namespace shardwise::kernels::cpu
