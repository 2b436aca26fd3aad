#include "kernels/barrier.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <climits>

namespace shardwise::kernels {
namespace {

constexpr int kSpins = 200;
// Longer than the leader's work between two steps, because a wake-up costs tens of microseconds.
constexpr std::chrono::milliseconds kYieldTime{3};

void pause_core() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Not std::atomic::wait, which works only within one process.
void futex(std::atomic<uint32_t>& word, int operation, uint32_t value) {
  syscall(SYS_futex, &word, operation, value, nullptr, nullptr, 0);
}

}  // namespace

void Barrier::arrive_and_wait() {
  if (members_ == 1) return;
  const uint32_t generation = generation_.load();
  if (arrived_.fetch_add(1) + 1 < members_) return wait_beyond(generation);
  arrived_.store(0, std::memory_order_relaxed);
  generation_.store(generation + 1);
  if (sleepers_.load() > 0) futex(generation_, FUTEX_WAKE, INT_MAX);
}

void Barrier::wait_beyond(uint32_t generation) {
  for (int spin = 0; spin < kSpins; ++spin) {
    if (generation_.load() != generation) return;
    pause_core();
  }
  const auto sleep_at = std::chrono::steady_clock::now() + kYieldTime;
  while (std::chrono::steady_clock::now() < sleep_at) {
    if (generation_.load() != generation) return;
    sched_yield();
  }
  sleepers_.fetch_add(1);
  while (generation_.load() == generation) futex(generation_, FUTEX_WAIT, generation);
  sleepers_.fetch_sub(1);
}

}  // namespace shardwise::kernels
