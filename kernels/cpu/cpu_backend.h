#pragma once

#include <memory>

#include "kernels/backend.h"
#include "kernels/cpu/instruction_set.h"

namespace shardwise::kernels::cpu {

// The thread that calls the backend computes too, and is the only one that calls `reducer`.
std::unique_ptr<Backend> make_backend(const InstructionSet& instructions, int32_t threads, Reducer& reducer);

}  // namespace shardwise::kernels::cpu
