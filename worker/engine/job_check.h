#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "comm/wire/job.h"
#include "worker/engine/engine.h"

namespace shardwise::worker {

// Says why the job is malformed or can never fit, if it is or cannot.
std::optional<std::string> find_fault(const wire::Job& job, const EngineLimits& limits);

}  // namespace shardwise::worker
