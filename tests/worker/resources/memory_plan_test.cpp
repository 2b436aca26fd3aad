#include "worker/resources/memory_plan.h"

#include <gmock/gmock.h>

namespace shardwise::worker {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

RankMemory rank_on(const std::string& host, uint64_t available, uint64_t block = 10) {
  return {host, available, {.weights = 900, .working = 100, .block = block}};
}

int32_t blocks(const std::vector<RankMemory>& ranks, ReplicaOptions options = {},
               int32_t context_length = 160) {
  options.memory_fraction = 0.5;
  return plan_cache(ranks, options, context_length).blocks;
}

TEST(MemoryPlan, TakesAQuarterOfWhatIsLeftButAWholeContextIfThatFits) {
  EXPECT_EQ(blocks({rank_on("a", 10000)}), 100);
  EXPECT_EQ(blocks({rank_on("a", 10000)}, {}, 16 * 300), 300);
  EXPECT_EQ(blocks({rank_on("a", 10000)}, {}, 16 * 900), 400);
}

TEST(MemoryPlan, RanksOnOneHostShareItsMemory) {
  EXPECT_EQ(blocks({rank_on("a", 12000), rank_on("a", 12000)}), 50);
  EXPECT_EQ(blocks({rank_on("a", 12000), rank_on("b", 10000)}), 100);
}

TEST(MemoryPlan, EachGpuIsAPoolWhoseRestAllGoesToTheCache) {
  std::vector ranks{rank_on("a", 12000), rank_on("a", 10000)};
  ranks[0].gpu = {.uuid = "first"};
  ranks[1].gpu = {.uuid = "second"};
  EXPECT_EQ(blocks(ranks), 400);
  ranks[1].gpu = ranks[0].gpu;
  EXPECT_EQ(blocks(ranks), 150);
}

TEST(MemoryPlan, TheFullestRankStaysWithinKvMemory) {
  EXPECT_EQ(blocks({rank_on("a", 90000, 10), rank_on("a", 90000, 30)}, {.kv_memory = 100}), 3);
}

TEST(MemoryPlan, RefusesWithTheBytesNeededAndAvailable) {
  const auto refused = [](const auto& text) { return ThrowsMessage<std::runtime_error>(text); };
  EXPECT_THAT([] { blocks({rank_on("a", 1800)}); },
              refused(AllOf(HasSubstr("1010 bytes"), HasSubstr("900 bytes"))));
  EXPECT_THAT([] { blocks({rank_on("a", 10000)}, {.kv_memory = 5000}); },
              refused(AllOf(HasSubstr("6000 bytes"), HasSubstr("--kv-memory"))));
  EXPECT_THAT([] { blocks({rank_on("a", 10000)}, {.kv_memory = 9}); }, refused(HasSubstr("takes 10 bytes")));
}

}  // namespace
}  // namespace shardwise::worker
