// How many ranks a replica on this machine gets.
#pragma once

#include <filesystem>

#include "launch/cli/settings.h"
#include "worker/resources/replica_plan.h"

namespace shardwise::launch {

// With the GPUs that the options allow. Throws if there are some that cannot be used.
worker::Machine this_machine(const worker::ReplicaOptions& options);

// --ranks, or else the width that suits the command. `model` is a folder or a config.json.
int32_t choose_ranks(const Settings& settings, const std::filesystem::path& model,
                     const worker::Machine& machine);

// The same for this machine, whose GPUs take a while to find and are left to the ranks where that will do.
// Before a download, too few of them are refused, and too little memory is warned of.
int32_t place_replica(const Settings& settings, const std::filesystem::path& model, bool needs_download);

}  // namespace shardwise::launch
