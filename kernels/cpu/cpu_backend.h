#pragma once

#include <memory>

#include "kernels/backend.h"
#include "kernels/cpu/instruction_set.h"

namespace shardwise::kernels::cpu {

// Enough rows to hide the reading of the weights behind the arithmetic, and few enough that a long prompt
// holds up other streams, and a cancellation, only briefly.
inline constexpr int32_t kStepRows = 516;

// The thread that calls the backend computes too, and is the only one that calls `reducer`.
std::unique_ptr<Backend> make_backend(const InstructionSet& instructions, int32_t threads, Reducer& reducer);

}  // namespace shardwise::kernels::cpu
