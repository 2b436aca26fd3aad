// What a replica's processes print, and how its end is put into words.
#pragma once

#include <string>
#include <string_view>

#include "launch/supervisor/child_process.h"

namespace shardwise::launch {

// mpirun answers any failure with banners between rows of dashes. They are held back, since they would bury
// the rank's own message, and shown only if nothing else explains the failure.
class ReplicaOutput {
 public:
  // Whether the line belongs on our stderr.
  bool admit(std::string_view line);

  [[nodiscard]] std::string describe_exit(ChildExit ending, bool is_mpirun) const;

 private:
  bool is_in_banner_ = false;
  std::string banners_;
};

}  // namespace shardwise::launch
