// The last resort for calls that take no deadline. A launch into a full queue, an allocation and NCCL's own
// teardown all block for as long as a collective waits for a dead peer.
#pragma once

#include <atomic>
#include <thread>

#include "kernels/cuda/stream.h"

namespace shardwise::kernels::cuda {

// Ends the process, with a message, if a Guard lives well beyond the timeout: late enough that a wait with a
// deadline of its own reports first.
class Watchdog {
 public:
  class [[nodiscard]] Guard {
   public:
    Guard(Watchdog& watchdog, const char* doing);
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard() { watchdog_.doing_ = nullptr; }

   private:
    Watchdog& watchdog_;
  };

  explicit Watchdog(Seconds timeout);

 private:
  using Clock = std::chrono::steady_clock;

  void watch(const std::stop_token& stop, Seconds limit) const;

  std::atomic<Clock::time_point> since_{};
  std::atomic<const char*> doing_{nullptr};
  std::jthread thread_;
};

}  // namespace shardwise::kernels::cuda
