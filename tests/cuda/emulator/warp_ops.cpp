#include "tests/cuda/emulator/warp_ops.h"

#include "tests/cuda/emulator/fault.h"
#include "tests/cuda/emulator/halves.h"

namespace shardwise::emulator {
namespace {

using Words = std::array<uint32_t, 4>;

uint16_t half_of(uint32_t pair, int which) { return static_cast<uint16_t>(pair >> 16 * which); }

// A lane that reads from one that takes no part gets an undefined value, which here is NaN.
void shuffle(uint32_t lanes, WarpRegisters& registers) {
  for (int lane = 0; lane < kLanes; ++lane) {
    if ((lanes >> lane & 1) == 0) continue;
    const uint32_t source = registers.operands[lane].a.y;
    registers.results[lane].x = (lanes >> source & 1) != 0 ? registers.operands[source].a.x : 0xFFFFFFFF;
  }
}

// Lanes 8m to 8m + 7 have brought the rows of matrix m. Each four lanes receive one row of the result.
void load_matrices(bool transposed, WarpRegisters& registers) {
  const auto element = [&](int matrix, int row, int column) -> uint32_t {
    if (transposed) std::swap(row, column);
    return half_of(std::bit_cast<Words>(registers.operands[8 * matrix + row].a)[column / 2], column % 2);
  };
  for (int lane = 0; lane < kLanes; ++lane) {
    Words pairs{};
    for (int matrix = 0; matrix < 4; ++matrix) {
      pairs[matrix] = element(matrix, lane / 4, lane % 4 * 2) | element(matrix, lane / 4, lane % 4 * 2 + 1)
                                                                    << 16;
    }
    registers.results[lane] = std::bit_cast<uint4>(pairs);
  }
}

template <int kDepth, float (*kWiden)(uint16_t)>
void multiply(WarpRegisters& registers) {
  float a[16][kDepth], b[kDepth][8], c[16][8];
  for (int lane = 0; lane < kLanes; ++lane) {
    const Operands& operands = registers.operands[lane];
    const int group = lane / 4, place = lane % 4 * 2;
    for (int index = 0; index < kDepth / 2; ++index) {
      a[group + index / 2 % 2 * 8][place + index % 2 + index / 4 * 8] =
          kWiden(half_of(std::bit_cast<Words>(operands.a)[index / 2], index % 2));
    }
    for (int index = 0; index < kDepth / 4; ++index) {
      b[place + index % 2 + index / 2 * 8][group] =
          kWiden(half_of(index < 2 ? operands.b.x : operands.b.y, index % 2));
    }
    c[group][place] = operands.c.x;
    c[group][place + 1] = operands.c.y;
    c[group + 8][place] = operands.c.z;
    c[group + 8][place + 1] = operands.c.w;
  }
  for (int row = 0; row < 16; ++row) {
    for (int depth = 0; depth < kDepth; ++depth) {
      for (int column = 0; column < 8; ++column) c[row][column] += a[row][depth] * b[depth][column];
    }
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    const int group = lane / 4, place = lane % 4 * 2;
    registers.results[lane] = std::bit_cast<uint4>(
        float4{c[group][place], c[group][place + 1], c[group + 8][place], c[group + 8][place + 1]});
  }
}

}  // namespace

void execute(WarpOp op, uint32_t lanes, WarpRegisters& registers) {
  if (op != WarpOp::kSync && op != WarpOp::kShuffle && lanes != kAllLanes) {
    fault("a matrix instruction needs the whole warp, and has lanes {:#x}", lanes);
  }
  switch (op) {
    case WarpOp::kSync:
      return;
    case WarpOp::kShuffle:
      return shuffle(lanes, registers);
    case WarpOp::kLoadMatrices:
      return load_matrices(false, registers);
    case WarpOp::kLoadMatricesTransposed:
      return load_matrices(true, registers);
    case WarpOp::kMmaK8F16:
      return multiply<8, from_f16>(registers);
    case WarpOp::kMmaK16F16:
      return multiply<16, from_f16>(registers);
    case WarpOp::kMmaK16Bf16:
      return multiply<16, from_bf16>(registers);
  }
}

}  // namespace shardwise::emulator
