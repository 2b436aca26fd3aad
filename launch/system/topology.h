// The part of the machine that this process may use.
#pragma once

namespace shardwise::launch {

// The NUMA nodes that have a core in our affinity mask; at least one.
int count_available_numa_nodes();

}  // namespace shardwise::launch
