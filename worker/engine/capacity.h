// What one replica has room for.
#pragma once

#include <cstdint>

#include "comm/wire/job.h"
#include "worker/engine/engine.h"

namespace shardwise::worker {

// How many sequences may run at once.
int32_t seat_count(const EngineLimits& limits);

// How many of the job's sequences must run together: its beams, or else one.
int32_t width_of(const wire::Job& job);

// The most tokens, prompt and output together, at which that many still fit beside the job's source, even if
// they share nothing but the prompt's full blocks.
int32_t longest_sequence_of(const wire::Job& job, const EngineLimits& limits);

}  // namespace shardwise::worker
