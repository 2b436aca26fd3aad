// A private folder for one run's sockets, MPI session files and shared memory.
#pragma once

#include <filesystem>
#include <string>

#include "launch/system/file_descriptor.h"

namespace shardwise::launch {

// Its owner holds a lock on it, so a folder whose lock is free was left by a run that was killed.
class RunFolder {
 public:
  // Also removes what this user's killed runs left.
  RunFolder();
  ~RunFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::string endpoint(const std::string& name) const;

 private:
  std::filesystem::path path_;
  FileDescriptor lock_;
};

}  // namespace shardwise::launch
