// The progress of one file on stderr: a line redrawn in place on a terminal, and occasional lines in a log.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace shardwise::launch {

class DownloadProgress {
 public:
  DownloadProgress(std::string file, uint64_t total, uint64_t done);
  ~DownloadProgress();

  void update(uint64_t done);

 private:
  using Clock = std::chrono::steady_clock;

  void print(char ending);

  std::string file_;
  uint64_t total_;
  uint64_t done_at_start_;
  uint64_t done_;
  bool on_terminal_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_print_ = start_;
};

}  // namespace shardwise::launch
