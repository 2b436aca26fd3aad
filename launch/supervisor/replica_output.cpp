#include "launch/supervisor/replica_output.h"

#include <fmt/format.h>

#include <csignal>
#include <cstring>

namespace shardwise::launch {
namespace {

constexpr size_t kMostHeldBytes = 16 << 10;
// As start_logging() writes it.
constexpr std::string_view kErrorLabel = "shardwise-worker: error: ";
// mpirun reports a rank's signal as a shell does.
constexpr int kSignalStatusBase = 128;

std::string_view without_newlines_at_end(std::string_view text) {
  return text.substr(0, text.find_last_not_of('\n') + 1);
}

}  // namespace

bool ReplicaOutput::admit(std::string_view line) {
  if (const size_t label = line.find(kErrorLabel); label != std::string_view::npos) {
    last_error_ = without_newlines_at_end(line.substr(label + kErrorLabel.size()));
    return shows_errors_;
  }
  if (line.starts_with("--------------------")) {
    is_in_banner_ = !is_in_banner_;
    return false;
  }
  // Open MPI starts its own log lines with "[host:pid]".
  const bool is_held_back = is_in_banner_ || (line.starts_with('[') && !shows_errors_);
  if (is_held_back && held_back_.size() < kMostHeldBytes) held_back_ += line;
  return !is_held_back;
}

std::string ReplicaOutput::explain_failure(const std::string& reported,
                                           std::optional<ChildExit> ending) const {
  std::string cause = ending ? describe_kill(*ending) : "";
  if (cause.empty()) cause = last_error_;
  if (!reported.empty())
    return reported.find(cause) != std::string::npos ? reported : reported + "; " + cause;
  if (!cause.empty() || !ending) return cause;
  return fmt::format("{} exited with status {}{}{}", is_mpirun_ ? "mpirun" : "the rank", ending->status,
                     held_back_.empty() ? "" : ":\n", without_newlines_at_end(held_back_));
}

// Empty unless a signal ended the replica.
std::string ReplicaOutput::describe_kill(ChildExit ending) const {
  const bool is_relayed = is_mpirun_ && ending.signal == 0;
  const int signal = is_relayed ? ending.status - kSignalStatusBase : ending.signal;
  if (signal <= 0 || signal >= NSIG) return "";
  return fmt::format("{} was killed by signal {} ({}){}", is_mpirun_ && !is_relayed ? "mpirun" : "a rank",
                     signal, strsignal(signal), signal == SIGKILL ? ", as happens when memory runs out" : "");
}

}  // namespace shardwise::launch
