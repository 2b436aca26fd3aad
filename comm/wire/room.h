// How long a job's sequences may grow, on a model or on one replica of it.
#pragma once

#include <algorithm>
#include <cstdint>

namespace shardwise::wire {

struct Room {
  int32_t longest_sequence = 0;  // Prompt plus output.
  int32_t longest_source = 0;    // 0 if the model has no encoder.
  // The KV cache. With block_tokens 0 there is no replica yet, and the cache is no limit.
  int32_t blocks = 0;
  int32_t block_tokens = 0;

  // Beams run together beside their source, and may come to share nothing but the
  // prompt's full blocks.
  [[nodiscard]] int32_t longest_beside(int64_t source, int64_t prompt, int32_t beams) const {
    if (block_tokens <= 0) return longest_sequence;
    const int64_t free = std::max<int64_t>(blocks - (source + block_tokens - 1) / block_tokens, 0);
    const int64_t shared = std::min(prompt / block_tokens, free);
    return static_cast<int32_t>(
        std::min<int64_t>(longest_sequence, (shared + (free - shared) / beams) * block_tokens));
  }
};

}  // namespace shardwise::wire
