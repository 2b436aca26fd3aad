// Which part of each logical axis of the weights a rank holds.
#pragma once

#include <vector>

#include "worker/model/spec.h"

namespace shardwise::worker {

struct Sharding {
  kernels::Range query_heads;
  kernels::Range kv_heads;             // Those that the query heads read; another rank may hold them too.
  std::vector<kernels::Range> groups;  // For each of those, its query heads, counted from the rank's first.
  kernels::Range feed_forward;
  kernels::Range vocabulary;
  kernels::Range positions;         // Of a learned table.
  bool adds_summed_biases = false;  // A bias ahead of an all-reduce is added by one rank alone.
  bool has_peers = false;
};

// Throws if the model is too small for so many ranks.
Sharding shard_for_rank(const ModelSpec& spec, int32_t rank, int32_t ranks);

}  // namespace shardwise::worker
