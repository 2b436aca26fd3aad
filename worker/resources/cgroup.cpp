#include "worker/resources/cgroup.h"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace shardwise::worker {
namespace {

namespace fs = std::filesystem;

// Empty for a missing file, and for "max" and -1, which mean no limit.
std::optional<uint64_t> number_in(const fs::path& file, int numbers_before = 0) {
  std::ifstream stream(file);
  int64_t number = -1;
  for (int read = 0; read <= numbers_before; ++read) stream >> number;
  return stream && number >= 0 ? std::optional<uint64_t>(number) : std::nullopt;
}

// From a file of lines that read "KEY NUMBER".
uint64_t field_in(const fs::path& file, std::string_view wanted) {
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    std::string key;
    uint64_t number = 0;
    if (std::istringstream(line) >> key >> number && key == wanted) return number;
  }
  return 0;
}

// The folders of this process's cgroup and its ancestors. Lines of /proc/self/cgroup read
// "ID:CONTROLLERS:PATH", with no controllers in version 2. In a container only the topmost folder may exist.
std::vector<fs::path> cgroup_folders(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream stream(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(stream, id, ':') &&
                                          std::getline(stream, controllers, ':') &&
                                          std::getline(stream, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find("," + controller + ",") == std::string::npos)
      continue;
    folders.push_back(root / "sys/fs/cgroup" / controllers);
    for (const fs::path& name : fs::path(path).relative_path()) folders.push_back(folders.back() / name);
  }
  return folders;
}

}  // namespace

uint64_t available_memory(const fs::path& root) {
  uint64_t available = field_in(root / "proc/meminfo", "MemAvailable:") * 1024;
  for (const fs::path& folder : cgroup_folders(root, "memory")) {
    // Cached files count towards the limit too, but give way.
    const auto lower_to = [&](const char* limit_file, const char* anonymous, const char* shared) {
      const std::optional<uint64_t> limit = number_in(folder / limit_file);
      if (!limit) return;
      const uint64_t used =
          field_in(folder / "memory.stat", anonymous) + field_in(folder / "memory.stat", shared);
      available = std::min(available, *limit - std::min(used, *limit));
    };
    lower_to("memory.max", "anon", "shmem");
    lower_to("memory.limit_in_bytes", "total_rss", "total_shmem");
  }
  return available;
}

std::optional<double> cpu_quota(const fs::path& root) {
  std::optional<double> cores;
  const auto lower_to = [&](std::optional<uint64_t> quota, std::optional<uint64_t> period) {
    if (!quota || !period) return;
    const double allowed = static_cast<double>(*quota) / static_cast<double>(*period);
    cores = std::min(cores.value_or(allowed), allowed);
  };
  for (const fs::path& folder : cgroup_folders(root, "cpu")) {
    lower_to(number_in(folder / "cpu.max"), number_in(folder / "cpu.max", 1));
    lower_to(number_in(folder / "cpu.cfs_quota_us"), number_in(folder / "cpu.cfs_period_us"));
  }
  return cores;
}

}  // namespace shardwise::worker
