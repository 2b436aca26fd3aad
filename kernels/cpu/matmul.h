// Rows times a packed matrix, for any number of rows: the one blocking driver above every tile.
#pragma once

#include "kernels/cpu/instruction_set.h"
#include "kernels/cpu/packed_matrix.h"
#include "kernels/cpu/team.h"

namespace shardwise::kernels::cpu {

// A Buffer with its address resolved.
struct RowsView {
  std::byte* data = nullptr;
  size_t stride = 0;
  DType type = DType::kF32;

  [[nodiscard]] std::byte* at(int32_t row, int32_t column = 0) const {
    return data + row * stride + column * size_of(type);
  }
  [[nodiscard]] float* floats(int32_t row) const { return reinterpret_cast<float*>(at(row)); }
};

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
