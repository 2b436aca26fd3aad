// Gives each rank a GPU of its own.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "worker/devices/cuda_module.h"

namespace shardwise::worker {

// What one rank could run on.
struct GpuOffer {
  std::string host;
  std::vector<Gpu> gpus;
  std::string absence;    // Why there are none.
  std::string nccl_host;  // NCCL_HOSTID. NCCL takes ranks that differ in it to be on different hosts.
  bool nccl_allows_sharing = false;  // NCCL_MULTI_RANK_GPU_ENABLE
};

// A GPU for each rank, or none if no rank has any. Ranks that see the same GPUs take them in turn, so a rank
// to which Slurm shows a single one takes that. Throws if only some ranks have GPUs, or two would share one.
std::vector<Gpu> assign_gpus(std::span<const GpuOffer> ranks);

}  // namespace shardwise::worker
