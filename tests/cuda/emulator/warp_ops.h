// The instructions that exchange registers between lanes, after NVIDIA's PTX manual.
#pragma once

#include "tests/cuda/emulator/thread.h"

namespace shardwise::emulator {

struct WarpRegisters {
  std::array<Operands, kLanes> operands;
  std::array<uint4, kLanes> results;
};

// `lanes` is the mask of those that take part.
void execute(WarpOp op, uint32_t lanes, WarpRegisters& registers);

}  // namespace shardwise::emulator
