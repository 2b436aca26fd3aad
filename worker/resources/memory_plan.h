// Decides, before anything is loaded, whether a replica fits and how large its KV cache is.
#pragma once

#include <optional>
#include <span>
#include <stdexcept>
#include <string>

#include "kernels/backend.h"
#include "worker/devices/cuda_module.h"
#include "worker/rank.h"

namespace shardwise::worker {

struct RankMemory {
  std::string host;
  uint64_t available = 0;  // On its GPU if it has one, and otherwise on its host.
  kernels::Footprint footprint;
  std::optional<Gpu> gpu;
};

// Says the bytes needed and available, and what to do.
class MemoryShortage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Every rank gets the same number of blocks. Throws MemoryShortage if they do not fit.
kernels::CacheSize plan_cache(std::span<const RankMemory> ranks, const ReplicaOptions& options,
                              int32_t context_length);

}  // namespace shardwise::worker
