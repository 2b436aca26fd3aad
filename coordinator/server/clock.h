#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace shardwise::coordinator {

using Clock = std::chrono::steady_clock;

// Does not overflow, however large a limit the user has given.
inline Clock::time_point after(Clock::time_point start, uint64_t seconds) {
  return start + std::chrono::seconds(std::min<uint64_t>(seconds, INT32_MAX));
}

}  // namespace shardwise::coordinator
