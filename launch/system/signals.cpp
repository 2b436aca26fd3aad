#include "launch/system/signals.h"

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <thread>

namespace shardwise::launch {
namespace {

std::mutex handler_mutex;
std::function<void(int)> handler;
std::atomic<bool> interrupted = false;

[[noreturn]] void dispatch_signals(sigset_t watched, int terminated_status) {
  for (;;) {
    int signal = 0;
    sigwait(&watched, &signal);
    if (signal == SIGINT && interrupted.exchange(true)) std::_Exit(kInterruptedStatus);
    const std::lock_guard lock(handler_mutex);
    if (!handler) std::_Exit(signal == SIGINT ? kInterruptedStatus : terminated_status);
    handler(signal);
  }
}

}  // namespace

void watch_signals(int terminated_status) {
  // A closed pipe and a file-size limit become errors of the write that meets them.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // Were it inherited as ignored, a child's exit status would be lost.
  std::signal(SIGCHLD, SIG_DFL);

  sigset_t watched;
  sigemptyset(&watched);
  sigaddset(&watched, SIGINT);
  sigaddset(&watched, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &watched, nullptr);
  std::thread(dispatch_signals, watched, terminated_status).detach();
}

bool was_interrupted() { return interrupted; }

ShutdownHandler::ShutdownHandler(std::function<void(int)> handle) {
  const std::lock_guard lock(handler_mutex);
  handler = std::move(handle);
}

ShutdownHandler::~ShutdownHandler() {
  const std::lock_guard lock(handler_mutex);
  handler = nullptr;
}

}  // namespace shardwise::launch
