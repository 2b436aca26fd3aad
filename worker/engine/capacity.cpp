#include "worker/engine/capacity.h"

#include <algorithm>

#include "worker/engine/block_pool.h"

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
  const int64_t room = std::max(limits.block_count - blocks_for(static_cast<int32_t>(job.source.size())), 0);
  const int64_t shared = std::min<int64_t>(std::ssize(job.prompt) / kernels::kBlockTokens, room);
  const int64_t blocks = shared + (room - shared) / width_of(job);
  return static_cast<int32_t>(std::min<int64_t>(limits.context_length, blocks * kernels::kBlockTokens));
}

}  // namespace shardwise::worker
