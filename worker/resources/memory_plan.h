// Decides, before anything is loaded, whether a replica fits and how large its KV cache is.
#pragma once

#include <span>
#include <string>

#include "kernels/backend.h"
#include "worker/rank.h"

namespace shardwise::worker {

struct RankMemory {
  std::string host;
  uint64_t available = 0;  // On that host.
  kernels::Footprint footprint;
};

// Every rank gets the same number of blocks. Throws, with the bytes needed and available, if they do not fit.
kernels::CacheSize plan_cache(std::span<const RankMemory> ranks, const ReplicaOptions& options,
                              int32_t context_length);

}  // namespace shardwise::worker
