// A program that we start, watch and end, with all that it starts in turn.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "launch/system/file_descriptor.h"

namespace shardwise::launch {

struct ChildCommand {
  std::vector<std::string> arguments;              // The first is looked up in PATH.
  std::map<std::string, std::string> environment;  // Laid over our own.
};

struct ChildExit {
  int status = 0;
  int signal = 0;  // 0 unless it was killed.
};

// The child has a session of its own, so that Ctrl-C reaches only us. It is killed when the thread that
// started it ends, however that happens.
class ChildProcess {
 public:
  // Both are called on a thread of this object.
  struct Observer {
    std::function<void(std::string_view line)> on_output;  // Of stdout and stderr, with the newline.
    std::function<void(ChildExit)> on_exit;                // Unless the destructor ended it.
  };

  ChildProcess(const ChildCommand& command, Observer observer);
  // Kills the session, and returns once its processes are gone.
  ~ChildProcess();

 private:
  void watch() const;

  Observer observer_;
  FileDescriptor output_;
  pid_t pid_ = 0;
  std::atomic<bool> is_stopping_ = false;
  std::thread watcher_;
};

}  // namespace shardwise::launch
