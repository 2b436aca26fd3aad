#include "worker/model/positions.h"

#include <gmock/gmock.h>

namespace shardwise::worker {
namespace {

using testing::ElementsAre;

// The lengths from `from` on at which a new bucket begins, for keys before the query.
std::vector<int32_t> edges(int32_t from, bool sees_later_keys) {
  const BucketedPositions spec{.buckets = 32, .longest_distance = 128};
  std::vector<int32_t> found;
  for (int32_t length = from; length < 1000; ++length) {
    if (bucket_of(-length, spec, sees_later_keys) != bucket_of(1 - length, spec, sees_later_keys))
      found.push_back(length);
  }
  return found;
}

// The expected edges are those of transformers' T5Attention._relative_position_bucket.
TEST(Positions, BucketsBeginWhereTransformersDo) {
  EXPECT_THAT(edges(8, true), ElementsAre(8, 12, 16, 23, 32, 46, 64, 91));
  EXPECT_THAT(edges(16, false), ElementsAre(16, 19, 21, 24, 27, 31, 35, 40, 46, 52, 59, 67, 77, 87, 99, 113));
}

}  // namespace
}  // namespace shardwise::worker
