#include "kernels/cuda/watchdog.h"

#include <spdlog/spdlog.h>

#include <condition_variable>
#include <cstdlib>

namespace shardwise::kernels::cuda {

Watchdog::Guard::Guard(Watchdog& watchdog, const char* doing) : watchdog_(watchdog) {
  watchdog.since_ = Clock::now();
  watchdog.doing_ = doing;
}

Watchdog::Watchdog(Seconds timeout)
    : thread_([this, timeout](const std::stop_token& stop) { watch(stop, 2 * timeout); }) {}

void Watchdog::watch(const std::stop_token& stop, Seconds limit) const {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stopped;
  while (!stopped.wait_for(lock, stop, limit / 8, [&] { return stop.stop_requested(); })) {
    const char* const doing = doing_;
    if (doing == nullptr || Clock::now() - since_.load() < limit) continue;
    spdlog::error("stuck for {:g} s (twice --gpu-timeout) while {}: another rank may have died or hung",
                  limit.count(), doing);
    std::_Exit(1);
  }
}

}  // namespace shardwise::kernels::cuda
