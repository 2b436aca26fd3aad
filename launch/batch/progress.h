// How far a batch has come, on stderr: a bar on a terminal, and elsewhere a line now and then.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "launch/batch/window.h"

namespace shardwise::launch {

// "120/2000 lines (6%), 40.0 lines/s, 900 tokens/s, 0:47 left". The rates leave out the `resumed` lines.
std::string describe_progress(const Tally& tally, uint64_t resumed, std::optional<uint64_t> total,
                              double seconds);

class BatchProgress {
 public:
  using Clock = std::chrono::steady_clock;

  // A pipe has no `total`.
  BatchProgress(const Tally& resumed, std::optional<uint64_t> total);
  BatchProgress(const BatchProgress&) = delete;
  BatchProgress& operator=(const BatchProgress&) = delete;
  ~BatchProgress();

  // Rates count from `ready`, so that loading does not lower them.
  void update(const Tally& tally, std::optional<Clock::time_point> ready);
  // Takes the bar off the terminal, for replies that go there too.
  void clear();

 private:
  void print(char ending);

  Tally tally_;
  uint64_t resumed_;
  std::optional<uint64_t> total_;
  bool on_terminal_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_print_ = start_;
};

}  // namespace shardwise::launch
