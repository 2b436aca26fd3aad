#include "launch/supervisor/replica_output.h"

#include <fmt/format.h>

#include <csignal>
#include <cstring>

namespace shardwise::launch {
namespace {

constexpr size_t kMostBannerBytes = 16 << 10;
// mpirun reports a rank's signal as a shell does.
constexpr int kSignalStatusBase = 128;

std::string describe_kill(std::string_view victim, int signal) {
  return fmt::format("{} was killed by signal {} ({}){}", victim, signal, strsignal(signal),
                     signal == SIGKILL ? ", as happens when the system runs out of memory" : "");
}

}  // namespace

bool ReplicaOutput::admit(std::string_view line) {
  if (line.starts_with("--------------------")) {
    is_in_banner_ = !is_in_banner_;
    return false;
  }
  // These notes count the banners that mpirun left out as repeats.
  if (line.find("sent help message") != std::string_view::npos ||
      line.find("base_help_aggregate") != std::string_view::npos) {
    return false;
  }
  if (is_in_banner_ && banners_.size() < kMostBannerBytes) banners_ += line;
  return !is_in_banner_;
}

std::string ReplicaOutput::describe_exit(ChildExit ending, bool is_mpirun) const {
  const std::string_view child = is_mpirun ? "mpirun" : "the rank";
  if (ending.signal != 0) return describe_kill(child, ending.signal);
  if (is_mpirun && ending.status > kSignalStatusBase && ending.status < kSignalStatusBase + NSIG) {
    return describe_kill("a rank", ending.status - kSignalStatusBase);
  }
  std::string description = fmt::format("{} exited with status {}", child, ending.status);
  if (!banners_.empty()) description += ":\n" + banners_.substr(0, banners_.find_last_not_of('\n') + 1);
  return description;
}

}  // namespace shardwise::launch
