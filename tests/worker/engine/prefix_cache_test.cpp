#include <gtest/gtest.h>

#include "tests/worker/engine/harness.h"

namespace shardwise::worker {
namespace {

TEST(PrefixCache, SuppliesFullBlocksButNeverTheLastToken) {
  Harness harness;
  EXPECT_EQ(harness.run(plain_job(1, 70, 1)).cached_tokens, 0);
  EXPECT_EQ(harness.run(plain_job(1, 70, 3)).cached_tokens, 64);
  EXPECT_EQ(harness.run(plain_job(1, 65, 3)).cached_tokens, 64);
  EXPECT_EQ(harness.run(plain_job(1, 64, 3)).cached_tokens, 48);
  harness.finish_and_expect_reference();
}

TEST(PrefixCache, KeepsGeneratedTokensForTheNextTurn) {
  Harness harness;
  wire::Job job = plain_job(1, 10, 60);
  const std::vector<int32_t> reply = harness.run(job).outputs[0].tokens;
  job.prompt.insert(job.prompt.end(), reply.begin(), reply.end());
  EXPECT_EQ(harness.run(job).cached_tokens, 64);
  harness.finish_and_expect_reference();
}

TEST(PrefixCache, ABlockMatchesOnlyAfterTheSameTokens) {
  Harness harness;
  wire::Job job = plain_job(1, 70, 3);
  harness.run(job);
  job.prompt[20] = 23;
  EXPECT_EQ(harness.run(job).cached_tokens, 16);
  harness.finish_and_expect_reference();
}

TEST(PrefixCache, PromptLogprobsRunTheWholePromptAndStillFillTheCache) {
  Harness harness;
  harness.run(plain_job(1, 20, 1));
  wire::Job job = plain_job(1, 60, 0);
  job.decoding.prompt_logprobs = true;
  EXPECT_EQ(harness.run(job).cached_tokens, 0);
  EXPECT_EQ(harness.run(plain_job(1, 60, 1)).cached_tokens, 48);
  harness.finish_and_expect_reference();
}

TEST(PrefixCache, EvictsTheLeastRecentlyUsedPrefixFromItsEnd) {
  Harness harness({.block_count = 9});
  harness.run(plain_job(1, 65, 1));
  harness.run(plain_job(2, 65, 1));
  harness.run(plain_job(1, 65, 1));
  harness.run(plain_job(3, 48, 1));  // One block is free, so it evicts two.
  EXPECT_EQ(harness.run(plain_job(2, 49, 1)).cached_tokens, 32);
  EXPECT_EQ(harness.run(plain_job(1, 33, 1)).cached_tokens, 32);
  harness.finish_and_expect_reference();
}

TEST(PrefixCache, TouchesFreshMemoryOnlyWhenNoUsedBlockIsFree) {
  Harness harness;
  for (int32_t count = 0; count < 50; ++count) harness.run(plain_job(count, 8, 4));
  EXPECT_EQ(harness.executor.highest_block, 0);
  for (int32_t count = 0; count < 50; ++count) harness.run(plain_job(1, 40, 4));
  EXPECT_EQ(harness.executor.highest_block, 2);
}

TEST(PrefixCache, PromptsThatArriveTogetherComputeTheirPrefixOnce) {
  for (const int32_t clients : {1, 3, 8}) {
    Harness harness({.block_count = 1024, .step_rows = 256});
    for (int32_t count = 0; count < 8; ++count) harness.submit(plain_job(1, 1000, 1, count % clients));
    harness.finish_and_expect_reference();
    EXPECT_EQ(harness.executor.rows, 992 + 8 * 8) << clients << " clients";
  }
}

TEST(PrefixCache, ANanFailsItsJobAloneAndLeavesNothingCached) {
  Harness harness({.model = {.poison_token = 23}});
  wire::Job healthy = plain_job(1, 40, 50);
  healthy.decoding.suppress_tokens = {23};
  const Outcome& neighbour = harness.submit(healthy);
  wire::Job poisoned = plain_job(1, 100, 5);
  poisoned.prompt[50] = 23;
  poisoned.output_count = 3;
  const Outcome& first = harness.submit(poisoned);
  harness.finish();
  harness.expect_reference(neighbour);
  ASSERT_TRUE(first.failure);
  EXPECT_FALSE(first.failure->invalid_request);
  EXPECT_NE(first.failure->message.find("NaN"), std::string::npos);

  const int64_t rows = harness.executor.rows;
  EXPECT_TRUE(harness.run(poisoned).failure);
  EXPECT_EQ(harness.executor.rows - rows, 100);
  harness.expect_reference(harness.run(healthy));
}

}  // namespace
}  // namespace shardwise::worker
