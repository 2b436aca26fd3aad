// Gives each rank its share of its host's cores.
#pragma once

#include <cstdint>
#include <string>

#include "comm/collectives/group.h"

namespace shardwise::worker {

std::string host_name();

// Unasked, mpirun binds each rank to one core or one socket. This gives the calling thread, and those that it
// starts later, the CPUs that mpirun itself may use. A binding that the user asked for is kept.
void undo_default_binding();

// Ranks that may use the same CPUs divide them. Returns how many physical cores are this rank's, within the
// CPU quota, and keeps the calling thread on their NUMA nodes so that its memory is near. Every rank must
// call it.
int32_t claim_cores(collectives::Group& group);

}  // namespace shardwise::worker
