#include "launch/batch/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace shardwise::launch {
namespace {

constexpr std::chrono::milliseconds kBarInterval{200};
constexpr std::chrono::milliseconds kLineInterval{5000};
constexpr uint64_t kBarCells = 12;
constexpr size_t kUsualColumns = 80;
constexpr const char* kClearToEnd = "\x1b[K";

std::string format_duration(double seconds) {
  const auto whole = static_cast<uint64_t>(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

// A line that wraps cannot be written over.
size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : kUsualColumns;
}

}  // namespace

std::string describe_progress(const Tally& tally, uint64_t resumed, std::optional<uint64_t> total,
                              double seconds) {
  // A file may grow while it is read.
  const uint64_t all = std::max({total.value_or(0), tally.lines, uint64_t{1}});
  const double rate = static_cast<double>(tally.lines - resumed) / seconds;
  std::string text = total ? fmt::format("{}/{} lines ({}%)", tally.lines, all, tally.lines * 100 / all)
                           : fmt::format("{} lines", tally.lines);
  text += fmt::format(", {:.{}f} lines/s, {:.0f} tokens/s", rate, rate < 1 ? 2 : 1,
                      static_cast<double>(tally.tokens) / seconds);
  if (total && tally.lines < all && rate > 0) {
    text += ", " + format_duration(static_cast<double>(all - tally.lines) / rate) + " left";
  } else {
    text += ", " + format_duration(seconds) + " elapsed";
  }
  if (tally.failures > 0) text += fmt::format(", {} failed", tally.failures);
  return text;
}

BatchProgress::BatchProgress(const Tally& resumed, std::optional<uint64_t> total)
    : tally_(resumed), resumed_(resumed.lines), total_(total), on_terminal_(isatty(STDERR_FILENO) != 0) {}

BatchProgress::~BatchProgress() {
  if (tally_.lines > resumed_) {
    print('\n');
  } else {
    clear();
  }
}

void BatchProgress::update(const Tally& tally, std::optional<Clock::time_point> ready) {
  tally_ = tally;
  start_ = std::max(start_, ready.value_or(start_));
  if (Clock::now() - last_print_ >= (on_terminal_ ? kBarInterval : kLineInterval))
    print(on_terminal_ ? '\r' : '\n');
}

void BatchProgress::clear() {
  if (!on_terminal_) return;
  std::fputs(kClearToEnd, stderr);
  last_print_ = {};
}

void BatchProgress::print(char ending) {
  last_print_ = Clock::now();
  const double seconds = std::max(std::chrono::duration<double>(last_print_ - start_).count(), 1e-3);
  std::string line = describe_progress(tally_, resumed_, total_, seconds);
  if (on_terminal_ && total_ > 0) {
    const std::string filled(std::min(tally_.lines * kBarCells / *total_, kBarCells), '#');
    line = fmt::format("[{:<{}}] {}", filled, kBarCells, line);
  }
  if (on_terminal_) line = line.substr(0, terminal_columns() - 1) + kClearToEnd;
  line += ending;
  std::fputs(line.c_str(), stderr);
}

}  // namespace shardwise::launch
