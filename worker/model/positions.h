// The tables of positions that are computed rather than read.
#pragma once

#include <memory>

#include "worker/model/spec.h"

namespace shardwise::worker {

// [positions][width]: the sines, and then the cosines.
std::unique_ptr<float[]> sinusoids(kernels::Range positions, int32_t width);

// `distance` is the key's position less the query's. An encoder gives half its buckets to later keys.
int32_t bucket_of(int32_t distance, const BucketedPositions& spec, bool sees_later_keys);

}  // namespace shardwise::worker
