// The limits that a container or a batch system puts on this process.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace shardwise::worker {

// `root` stands for "/". Both read cgroups of version 1 and 2, and take the tightest limit on the way up.

// Bytes that can still be had without swapping: the kernel's estimate, or what the cgroup leaves if less.
uint64_t available_memory(const std::filesystem::path& root = "/");

// The CPU quota, in cores.
std::optional<double> cpu_quota(const std::filesystem::path& root = "/");

}  // namespace shardwise::worker
