#include "launch/hub/download_progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "launch/system/sizes.h"

namespace shardwise::launch {

DownloadProgress::DownloadProgress(std::string file, uint64_t total, uint64_t done)
    : file_(std::move(file)),
      total_(total),
      done_at_start_(done),
      done_(done),
      on_terminal_(isatty(STDERR_FILENO) != 0) {}

DownloadProgress::~DownloadProgress() {
  if (done_ != done_at_start_) print('\n');
}

void DownloadProgress::update(uint64_t done) {
  done_ = done;
  done_at_start_ = std::min(done_at_start_, done);
  if (Clock::now() - last_print_ >= std::chrono::milliseconds(on_terminal_ ? 200 : 5000)) {
    print(on_terminal_ ? '\r' : '\n');
  }
}

void DownloadProgress::print(char ending) {
  last_print_ = Clock::now();
  const double seconds = std::max(std::chrono::duration<double>(last_print_ - start_).count(), 1e-3);
  const auto rate = static_cast<uint64_t>(static_cast<double>(done_ - done_at_start_) / seconds);
  std::string line =
      fmt::format("{}: {}% of {}, {}/s", file_, done_ * 100 / total_, format_size(total_), format_size(rate));
  if (done_ < total_ && rate > 0) line += fmt::format(", {} s left", (total_ - done_) / rate);
  if (on_terminal_) line += "\x1b[K";  // Clears the rest of a longer line.
  line += ending;
  std::fputs(line.c_str(), stderr);
}

}  // namespace shardwise::launch
