// The GPUs of a replica, joined by NCCL.
#pragma once

#include "comm/collectives/group.h"
#include "kernels/cuda/cuda_backend.h"

namespace shardwise::collectives {

// Every rank calls this with its own GPU current. It returns once a test all-reduce has given the right sum,
// and otherwise throws within the timeout, naming the usual causes.
std::unique_ptr<kernels::cuda::DeviceReducer> connect_gpus(Group& group, kernels::cuda::Seconds timeout);

}  // namespace shardwise::collectives
