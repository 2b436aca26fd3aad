// A barrier for threads, or for processes when it lies in shared memory.
#pragma once

#include <atomic>
#include <cstdint>

namespace shardwise::kernels {

// A waiter spins, then yields its core, then sleeps: the waits inside a step cost well under a microsecond,
// ranks that share a core still make progress, and an idle cluster uses no CPU.
class Barrier {
 public:
  explicit Barrier(int32_t members) : members_(members) {}

  void arrive_and_wait();

 private:
  void wait_beyond(uint32_t generation);

  alignas(64) std::atomic<int32_t> arrived_{0};
  std::atomic<int32_t> sleepers_{0};
  int32_t members_;
  alignas(64) std::atomic<uint32_t> generation_{0};
};

}  // namespace shardwise::kernels
