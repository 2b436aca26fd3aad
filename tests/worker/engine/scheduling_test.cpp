#include <gtest/gtest.h>

#include <algorithm>
#include <utility>

#include "tests/worker/engine/harness.h"

namespace shardwise::worker {
namespace {

constexpr uint64_t kOtherClient = 99;

// The steps until a short request of another client has its first token.
int32_t steps_to_start(Harness& harness) {
  const Outcome& outcome = harness.submit(plain_job(123456, 20, 4, kOtherClient));
  int32_t steps = 0;
  for (; outcome.outputs[0].tokens.empty() && steps < 1000; ++steps) harness.step();
  return steps;
}

TEST(Scheduling, EachOfABurstOfTwentyThousandEndsOnce) {
  Harness harness;
  for (int32_t count = 0; count < 20'000; ++count) harness.submit(plain_job(count, 3, 2, count % 5000));
  EXPECT_EQ(harness.engine.load().waiting, 20'000);
  harness.finish_and_expect_reference();
}

TEST(Scheduling, AShortRequestPassesFiveThousand) {
  struct Crowd {
    const char* fills;
    int32_t block_count;
    int32_t prompt_length;
    int32_t output_count;
  };
  for (const Crowd crowd : {Crowd{"the step", 4096, 2, 1},
                            {"the cache", 64, 100, 1},
                            {"both, with samples", 600, 40, 1024},
                            {"the step, with prompts", 4096, 1000, 1}}) {
    for (const int32_t head_start : {0, 1, 30, 150}) {
      Harness harness({.block_count = crowd.block_count});
      wire::Job job = plain_job(0, crowd.prompt_length, 300);
      job.output_count = crowd.output_count;
      for (int32_t count = 0; count < 5000; ++count) {
        for (int32_t digits = count, position = 0; position < 2; digits /= 24)
          job.prompt[position++] = digits % 24;
        job.id = 1000 + count;
        job.wants_partial_output = false;
        harness.engine.submit(job);
      }
      harness.step(head_start);
      EXPECT_LE(steps_to_start(harness), 4) << "they fill " << crowd.fills << ", from step " << head_start;
    }
  }
}

TEST(Scheduling, AShortRequestPassesOneThatFillsTheCache) {
  for (const int32_t head_start : {2, 30}) {  // In its prompt, and after it.
    Harness harness({.block_count = 64});
    harness.submit(plain_job(1, 980, 40));
    harness.step(head_start);
    EXPECT_LE(steps_to_start(harness), 2);
    harness.finish_and_expect_reference();
    EXPECT_EQ(harness.engine.load().preemptions, 1U);
    EXPECT_LT(harness.executor.rows, 1020 + 24 + 64) << "the replay should come mostly from the cache";
  }
}

TEST(Scheduling, BusyClientsSettleOnEqualShares) {
  constexpr int32_t kClients = 4;
  constexpr int32_t kSeats = 56;
  Harness harness({.block_count = 4096, .step_rows = 64});
  for (int32_t client = 0; client < kClients; ++client) {
    for (int32_t count = 0; count < 100; ++count) harness.submit(plain_job(count, 2, 1000, client));
    harness.step(50);
  }
  const uint64_t preemptions = harness.engine.load().preemptions;
  std::vector<int64_t> gains(kClients);
  for (const int32_t sign : {-1, 1}) {
    harness.step(10);
    for (const auto& [id, outcome] : harness.outcomes) {
      gains[outcome.job.client] += sign * std::ssize(outcome.outputs[0].tokens);
    }
  }
  EXPECT_EQ(gains, std::vector<int64_t>(kClients, 10 * kSeats / kClients));
  EXPECT_EQ(harness.engine.load().preemptions, preemptions);
}

TEST(Scheduling, SmallRequestsDoNotStarveALargeOne) {
  Harness harness({.block_count = 32});
  const Outcome* large = nullptr;
  for (int32_t step = 0; step < 400 && (large == nullptr || !large->ended); ++step) {
    harness.submit(plain_job(step, 10, 8, /*client=*/1 + step % 50));
    if (step == 20) large = &harness.submit(plain_job(1000, 400, 100));
    harness.step();
  }
  EXPECT_TRUE(large->ended);
  harness.finish_and_expect_reference();
}

TEST(Scheduling, EveryStreamGetsATokenInEveryStepBesideALongPrompt) {
  Harness harness;
  std::vector<const Outcome*> streams;
  for (int32_t count = 0; count < 10; ++count) streams.push_back(&harness.submit(plain_job(count, 4, 100)));
  harness.step();
  harness.submit(plain_job(50, 2000, 1, kOtherClient));
  harness.step(20);
  for (const Outcome* stream : streams) EXPECT_EQ(stream->outputs[0].tokens.size(), 21U);
  EXPECT_GT(harness.executor.rows, 20 * 60);
}

TEST(Scheduling, PreemptionWastesLittle) {
  for (const int32_t clients : {1, 3, 40}) {
    Harness harness({.block_count = 64});
    for (int32_t count = 0; count < 40; ++count) {
      wire::Job job = plain_job(count, 30, 300, count % clients);
      job.decoding.prompt_logprobs = true;
      harness.submit(job);
    }
    harness.finish_and_expect_reference();
    EXPECT_GT(harness.engine.load().preemptions, 0U);
    EXPECT_LT(harness.executor.rows, 2 * 40 * 330) << clients << " clients";
  }
}

TEST(Scheduling, SamplesShareThePromptsPassAndBlocks) {
  Harness harness;
  wire::Job job = plain_job(1, 200, 5);
  job.output_count = 20;
  job.decoding.do_sample = true;
  harness.submit(job);
  harness.step(5);
  EXPECT_EQ(harness.engine.load().blocks_in_use, 200 / 16 + 20);
  harness.finish_and_expect_reference();
  EXPECT_EQ(harness.executor.rows, 200 + 20 * 4);
}

TEST(Scheduling, SamplesThatDoNotFitRunInWaves) {
  Harness harness({.block_count = 32});
  wire::Job job = plain_job(1, 200, 10);
  job.output_count = 1024;
  job.decoding.do_sample = true;
  job.decoding.prompt_logprobs = true;
  const Outcome& outcome = harness.run(job);
  harness.expect_reference(outcome);
  EXPECT_EQ(outcome.cached_tokens, 0);
  EXPECT_LT(harness.executor.rows, 200 + 1024 * 11);
}

wire::Job random_job(Random& random, const EngineLimits& limits) {
  const bool is_long = random.one_in(5);
  wire::Job job =
      plain_job(random.between(0, 2), random.one_in(4) ? random.between(100, 480) : random.between(1, 50),
                is_long ? random.between(70, 180) : random.between(0, 8), random.between(0, 2));
  if (random.one_in(2)) job.prompt[random.between(0, static_cast<int32_t>(job.prompt.size()) - 1)] = 0;
  job.output_count = random.one_in(3) ? random.between(2, 5) : 1;
  job.wants_partial_output = random.one_in(2);
  job.decoding.do_sample = random.one_in(2);
  job.decoding.seed = random.between(0, 3);
  job.decoding.prompt_logprobs = job.prompt.size() < 50 && random.one_in(6);
  if (!is_long && random.one_in(2)) job.decoding.end_tokens = {1};
  if (limits.step_rows >= 5 && random.one_in(3)) {
    job = with_beams(job, random.between(2, 4));
    job.decoding.max_new_tokens /= is_long ? 2 : 1;
    if (!job.decoding.do_sample && random.one_in(3)) job.decoding.num_beam_groups = job.decoding.num_beams;
    job.decoding.diversity_penalty = 0.75F;
    job.decoding.pad_token = 0;
  }
  if (limits.source_length > 0)
    job.source = std::exchange(job.prompt, Random(0).tokens(random.one_in(8) ? 20 : 1, 6));
  return job;
}

// The reference runs each sample or search alone, so this also shows that no schedule changes a token.
TEST(Scheduling, TenThousandRandomSchedulesOnThirtyTwoBlocks) {
  uint64_t preemptions = 0;
  for (uint64_t seed = 0; seed < 10'000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Harness harness({.model = {.vocabulary_size = 6},
                     .source_length = random.one_in(3) ? 512 : 0,
                     .block_count = 32,
                     .step_rows = static_cast<int32_t>(random.one_in(50) ? random.pick({1, 2, 5})
                                                                         : random.pick({24, 64, 200, 512}))});
    harness.submit(random_job(random, harness.limits));
    for (int32_t events = random.between(2, 10); events > 0; --events) {
      Outcome& target = harness.outcomes.at(random.between(1, static_cast<int32_t>(harness.outcomes.size())));
      const int32_t event = random.between(0, 9);
      if (event == 0) harness.cancel(target);
      if (event == 1) harness.stop_output(target, random.between(0, target.job.output_count - 1));
      if (event >= 2 && event <= 5) harness.submit(random_job(random, harness.limits));
      if (event >= 6) harness.step(random.between(1, 4));
      ASSERT_TRUE(!harness.engine.idle() || harness.engine.load().blocks_in_use == 0);
    }
    harness.finish_and_expect_reference();
    preemptions += harness.engine.load().preemptions;
  }
  EXPECT_GT(preemptions, 1000U);
}

}  // namespace
}  // namespace shardwise::worker
