// Which part of each logical axis of the weights a rank holds.
#pragma once

#include <vector>

#include "worker/model/spec.h"

namespace shardwise::worker {

struct Sharding {
  kernels::Range query_heads;
  kernels::Range kv_heads;             // Those that the query heads read; another rank may hold them too.
  std::vector<kernels::Range> groups;  // For each of those, its query heads, counted from the rank's first.
  int32_t rank = 0;
  int32_t ranks = 1;

  // Of an axis that can be cut anywhere: the vocabulary, a feed-forward layer's width, a table of positions.
  [[nodiscard]] kernels::Range part_of(int32_t size) const;
  // A bias ahead of an all-reduce is added by one rank alone.
  [[nodiscard]] bool adds_summed_biases() const { return rank == 0; }
  [[nodiscard]] bool has_peers() const { return ranks > 1; }
};

// Throws if the model is too small for so many ranks.
Sharding shard_for_rank(const ModelSpec& spec, int32_t rank, int32_t ranks);

}  // namespace shardwise::worker
