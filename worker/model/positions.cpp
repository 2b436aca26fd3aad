#include "worker/model/positions.h"

#include <algorithm>
#include <cmath>

namespace shardwise::worker {

std::unique_ptr<float[]> sinusoids(kernels::Range positions, int32_t width) {
  auto table = std::make_unique<float[]>(static_cast<size_t>(positions.size()) * width);
  const int32_t sines = kernels::divide_up(width, 2);
  for (int32_t column = 0; column < width; ++column) {
    const double period = std::pow(10000.0, 2.0 * (column % sines) / width);
    for (int32_t row = 0; row < positions.size(); ++row) {
      const double angle = (positions.begin + row) / period;
      table[static_cast<size_t>(row) * width + column] =
          static_cast<float>(column < sines ? std::sin(angle) : std::cos(angle));
    }
  }
  return table;
}

// Near distances get a bucket each, and the rest share theirs on a logarithmic scale.
int32_t bucket_of(int32_t distance, const BucketedPositions& spec, bool sees_later_keys) {
  const int32_t buckets = sees_later_keys ? spec.buckets / 2 : spec.buckets;
  const int32_t first = sees_later_keys && distance > 0 ? buckets : 0;
  const int32_t length = sees_later_keys ? std::abs(distance) : std::max(-distance, 0);
  const int32_t exact = buckets / 2;
  if (length < exact) return first + length;
  const double share = std::log(static_cast<double>(length) / exact) /
                       std::log(static_cast<double>(spec.longest_distance) / exact);
  // Some lengths, such as 16, 32 and 64, lie exactly on a bucket's edge, and must not round below it.
  return first + std::min(buckets - 1, exact + static_cast<int32_t>(share * (buckets - exact) + 1e-9));
}

}  // namespace shardwise::worker
