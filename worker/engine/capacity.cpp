#include "worker/engine/capacity.h"

#include <algorithm>

#include "comm/wire/room.h"

namespace shardwise::worker {
namespace {

// Decode rows never take this part of a step, so that a newcomer's prompt always moves.
constexpr int32_t kPromptPartOfStep = 8;

}  // namespace

// With an encoder, a newcomer's input has a batch of its own.
int32_t seat_count(const EngineLimits& limits) {
  return limits.step_rows - (limits.source_length > 0 ? 0 : limits.step_rows / kPromptPartOfStep);
}

int32_t width_of(const wire::Job& job) {
  return job.decoding.max_new_tokens > 0 ? std::max(job.decoding.num_beams, 1) : 1;
}

int32_t longest_sequence_of(const wire::Job& job, const EngineLimits& limits) {
  const wire::Room room{.longest_sequence = limits.context_length,
                        .blocks = limits.block_count,
                        .block_tokens = kernels::kBlockTokens};
  return room.longest_beside(std::ssize(job.source), std::ssize(job.prompt), width_of(job));
}

}  // namespace shardwise::worker
