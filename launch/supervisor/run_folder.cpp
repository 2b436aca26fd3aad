#include "launch/supervisor/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstdlib>
#include <string_view>

namespace shardwise::launch {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "shardwise-run-";

// Memory that ranks share must not be written back to a disk. TMPDIR is not used, because it may be on a
// network or too long for the path of a socket.
fs::path parent_folder() { return access("/dev/shm", W_OK | X_OK) == 0 ? "/dev/shm" : "/tmp"; }

FileDescriptor open_folder(const fs::path& path) {
  return FileDescriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

void sweep_abandoned_folders(const fs::path& parent) {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(parent, ignored)) {
    if (!entry.path().filename().string().starts_with(kPrefix)) continue;
    const FileDescriptor folder = open_folder(entry.path());
    struct stat status {};
    if (fstat(folder.get(), &status) == 0 && status.st_uid == geteuid() &&
        flock(folder.get(), LOCK_EX | LOCK_NB) == 0) {
      fs::remove_all(entry.path(), ignored);
    }
  }
}

}  // namespace

RunFolder::RunFolder() {
  const fs::path parent = parent_folder();
  sweep_abandoned_folders(parent);
  // Another run's sweep may take a new folder in the moment before it is locked.
  do {
    std::string name = (parent / kPrefix).string() + "XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw_errno("cannot create a folder in " + parent.string());
    path_ = name;
    lock_ = open_folder(path_);
    flock(lock_.get(), LOCK_EX);
  } while (!fs::exists(path_));
}

RunFolder::~RunFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string RunFolder::endpoint(const std::string& name) const { return "ipc://" + (path_ / name).string(); }

}  // namespace shardwise::launch
