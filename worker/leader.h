// The loop of rank 0: take the coordinator's messages, run a step, report.
#pragma once

#include "worker/coordinator_link.h"
#include "worker/loading.h"

namespace shardwise::worker {

// Returns the exit status once the coordinator has dismissed the replica, or is lost.
int lead(const LoadedModel& model, Executor& executor, CoordinatorLink& link);

}  // namespace shardwise::worker
