// Ctrl-C and SIGTERM, handled on a thread of their own so that handlers may take locks.
#pragma once

#include <functional>

namespace shardwise::launch {

inline constexpr int kInterruptedStatus = 130;

// Call it before any other thread starts. While no ShutdownHandler exists, Ctrl-C ends the process with
// kInterruptedStatus and SIGTERM with `terminated_status`. A second Ctrl-C always ends it at once.
void watch_signals(int terminated_status);

bool was_interrupted();

// Takes both signals for as long as it exists. There is at most one.
class ShutdownHandler {
 public:
  explicit ShutdownHandler(std::function<void(int signal)> handle);
  ~ShutdownHandler();
  ShutdownHandler(const ShutdownHandler&) = delete;
  ShutdownHandler& operator=(const ShutdownHandler&) = delete;
};

}  // namespace shardwise::launch
