#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "comm/wire/job.h"

namespace shardwise::worker {

// Says why the job is malformed or can never fit, if it is or cannot.
std::optional<std::string> find_fault(const wire::Job& job, int32_t vocabulary_size,
                                      int32_t longest_sequence);

}  // namespace shardwise::worker
