// What a replica's processes print, and how its failure is put into words.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "launch/supervisor/child_process.h"

namespace shardwise::launch {

// mpirun answers any failure with banners between rows of dashes. They are held back, since they would bury
// the rank's own message, and shown only if nothing else explains the failure.
class ReplicaOutput {
 public:
  // Without `shows_errors`, errors are left for explain_failure(), so that the cause is said only once.
  ReplicaOutput(bool is_mpirun, bool shows_errors) : is_mpirun_(is_mpirun), shows_errors_(shows_errors) {}

  // Whether the line belongs on our stderr.
  bool admit(std::string_view line);

  // `reported` is what the coordinator saw, or empty. It knows of a crash only that the connection closed.
  [[nodiscard]] std::string explain_failure(const std::string& reported,
                                            std::optional<ChildExit> ending) const;

 private:
  [[nodiscard]] std::string describe_kill(ChildExit ending) const;

  bool is_mpirun_;
  bool shows_errors_;
  bool is_in_banner_ = false;
  std::string held_back_;
  std::string last_error_;
};

}  // namespace shardwise::launch
