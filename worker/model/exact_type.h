#pragma once

#include "kernels/shard.h"

namespace shardwise::worker {

// A 16-bit type that holds every value of the matrix exactly, or else fp32. Many models were trained in 16
// bits and saved in 32: held as they were trained, they give the same bits for half the memory traffic. A
// matrix that needs fp32 shows it in its first row.
kernels::DType narrowest_exact_type(const kernels::Matrix& matrix);

}  // namespace shardwise::worker
