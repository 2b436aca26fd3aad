#include <gtest/gtest.h>

#include "tests/worker/engine/harness.h"

namespace shardwise::worker {
namespace {

wire::Job with_samples(wire::Job job, int32_t count) {
  job.output_count = count;
  job.decoding.do_sample = true;
  return job;
}

TEST(Sources, BeamsAndSamplesShareOneEncoderPassAndOneTable) {
  for (const wire::Job& job :
       {with_beams(source_job(1, 200, 10), 6), with_samples(source_job(1, 200, 10), 6)}) {
    Harness harness({.source_length = 512});
    harness.submit(job);
    harness.step(5);
    EXPECT_EQ(harness.executor.last_batch.sources.size(), 1U);
    EXPECT_LE(harness.engine.load().blocks_in_use, 13 + 6);
    harness.finish_and_expect_reference();
    EXPECT_EQ(harness.executor.encoder_rows, 200);
    EXPECT_EQ(harness.executor.rows, 1 + 6 * 9);
    EXPECT_EQ(harness.engine.load().steps, 10U);
  }
}

TEST(Sources, NeverShareDecoderBlocksAndLeaveNoneCached) {
  Harness harness({.source_length = 512});
  for (int32_t seed = 0; seed < 20; ++seed) {
    wire::Job job = source_job(seed, 16, 20);
    job.prompt.resize(40);
    EXPECT_EQ(harness.run(job).cached_tokens, 0);
  }
  harness.finish_and_expect_reference();
  EXPECT_EQ(harness.executor.highest_block, 4);
}

TEST(Sources, JoinWhileOthersDecodeAndFillTheSeats) {
  Harness harness({.source_length = 512, .block_count = 4096, .step_rows = 512});
  for (int32_t seed = 0; seed < 128; ++seed) harness.submit(with_beams(source_job(seed, 16, 20), 5));
  harness.step(5);
  EXPECT_EQ(harness.executor.last_batch.tokens.size(), 510U);
  harness.finish_and_expect_reference();
  EXPECT_EQ(harness.engine.load().steps, 2U * 20);
  EXPECT_EQ(harness.executor.encoder_rows, 128 * 16);
}

TEST(Sources, AShortInputPassesAnotherClientsLongOnes) {
  for (const int32_t block_count : {64, 4096}) {
    Harness harness({.source_length = 512, .block_count = block_count});
    for (int32_t seed = 0; seed < 200; ++seed) harness.submit(with_beams(source_job(seed, 300, 100), 4));
    harness.step(20);
    const Outcome& outcome = harness.submit(source_job(1000, 10, 1, /*client=*/1));
    harness.step(3);
    EXPECT_TRUE(outcome.ended);
  }
}

// Sample 0 copies the tail that it shares with sample 1, which is then preempted for a newcomer's source.
TEST(Sources, DoNotOverwriteABlockThatACopyHasYetToRead) {
  Harness harness({.source_length = 512, .step_rows = 2});
  harness.submit(with_samples(source_job(1, 10, 8), 2));
  harness.step();
  harness.submit(source_job(2, 10, 3, /*client=*/1));
  harness.finish_and_expect_reference();
  EXPECT_EQ(harness.engine.load().preemptions, 1U);
}

TEST(Sources, CountTowardsWhatFits) {
  Harness harness({.source_length = 200, .block_count = 10});
  EXPECT_EQ(harness.run(source_job(1, 144, 500)).outputs[0].tokens.size(), 15U);
  EXPECT_EQ(harness.run(with_beams(source_job(1, 64, 500), 3)).outputs[0].tokens.size(), 31U);
  wire::Job unknown_token = source_job(1, 5, 5);
  unknown_token.source[2] = 24;
  for (const auto& [job, words] : {std::pair(source_job(1, 145, 1), "--kv-memory"),
                                   {with_beams(source_job(1, 144, 1), 2), "2 beams"},
                                   {source_job(1, 201, 1), "from 1 to 200"},
                                   {source_job(1, 0, 1), "from 1 to 200"},
                                   {unknown_token, "token id 24"}}) {
    const Outcome& outcome = harness.submit(job);
    harness.collect();
    ASSERT_TRUE(outcome.failure && outcome.failure->invalid_request) << words;
    EXPECT_NE(outcome.failure->message.find(words), std::string::npos) << outcome.failure->message;
  }
}

}  // namespace
}  // namespace shardwise::worker
