// The command line and environment that start a replica on this host.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "launch/supervisor/child_process.h"

namespace shardwise::launch {

// One rank is the worker itself; more run under mpirun, which keeps all its files in `run_folder`.
ChildCommand replica_command(int ranks, const std::vector<std::string>& worker_arguments,
                             const std::filesystem::path& run_folder);

}  // namespace shardwise::launch
