#include "worker/model/sharding.h"

#include <gmock/gmock.h>

namespace shardwise::worker {
namespace {

using kernels::Range;
using testing::ElementsAre;

ModelSpec spec_with(int32_t query_heads, int32_t kv_heads) {
  return {.vocabulary_size = 50257,
          .decoder = {.attention = {.query_heads = query_heads, .kv_heads = kv_heads},
                      .feed_forward = {.size = 4864}}};
}

std::vector<int32_t> shares(Range Sharding::*axis, int32_t query_heads, int32_t kv_heads, int32_t ranks) {
  std::vector<int32_t> sizes;
  for (int32_t rank = 0; rank < ranks; ++rank) {
    sizes.push_back((shard_for_rank(spec_with(query_heads, kv_heads), rank, ranks).*axis).size());
  }
  return sizes;
}

TEST(Sharding, DealsWholeGroupsWhereAnEvenSplitWouldEnlargeTheCache) {
  EXPECT_THAT(shares(&Sharding::kv_heads, 32, 8, 3), ElementsAre(3, 3, 2));
  EXPECT_THAT(shares(&Sharding::query_heads, 14, 2, 4), ElementsAre(4, 3, 4, 3));
}

TEST(Sharding, CutsThroughAGroupWhereThatCostsNoCache) {
  EXPECT_THAT(shares(&Sharding::query_heads, 9, 3, 2), ElementsAre(5, 4));
  EXPECT_THAT(shares(&Sharding::kv_heads, 9, 3, 2), ElementsAre(2, 2));
}

TEST(Sharding, TheRanksTileEveryAxisAtEveryWidth) {
  for (int32_t kv_heads = 1; kv_heads <= 9; ++kv_heads) {
    for (int32_t group_size = 1; group_size <= 7; ++group_size) {
      const ModelSpec spec = spec_with(kv_heads * group_size, kv_heads);
      for (int32_t ranks = 1; ranks <= kv_heads * group_size; ++ranks) {
        SCOPED_TRACE(testing::Message() << kv_heads << " groups of " << group_size << " over " << ranks);
        Sharding previous;
        for (int32_t rank = 0; rank < ranks; ++rank) {
          const Sharding sharding = shard_for_rank(spec, rank, ranks);
          ASSERT_EQ(sharding.query_heads.begin, previous.query_heads.end);
          ASSERT_GT(sharding.query_heads.size(), 0);
          for (const int32_t size : {20, 4864, 50257}) {
            ASSERT_EQ(sharding.part_of(size).begin, rank == 0 ? 0 : previous.part_of(size).end);
            ASSERT_TRUE(size < ranks || sharding.part_of(size).size() > 0);
          }
          ASSERT_EQ(std::ssize(sharding.groups), sharding.kv_heads.size());
          for (int32_t head = 0; head < sharding.query_heads.size(); ++head) {
            const int32_t group = (sharding.query_heads.begin + head) / group_size - sharding.kv_heads.begin;
            ASSERT_TRUE(sharding.groups.at(group).contains(head));
          }
          previous = sharding;
        }
        ASSERT_THAT((std::array{previous.query_heads.end, previous.part_of(4864).end,
                                previous.part_of(50257).end, previous.part_of(20).end}),
                    ElementsAre(kv_heads * group_size, 4864, 50257, 20));
      }
    }
  }
}

TEST(Sharding, RefusesMoreRanksThanQueryHeads) {
  EXPECT_THAT([] { shard_for_rank(spec_with(9, 3), 0, 10); },
              testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("9 query heads")));
}

}  // namespace
}  // namespace shardwise::worker
