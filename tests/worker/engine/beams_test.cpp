#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "tests/worker/engine/harness.h"
#include "tests/worker/engine/reference.h"

namespace shardwise::worker {
namespace {

enum class Kind : uint8_t { kPlain, kSampled, kGroups };

wire::Job random_beam_job(Random& random, Kind kind, const Harness& harness) {
  wire::Job job{.prompt = random.tokens(random.one_in(2) ? 1 : random.between(2, 40), 8),
                .decoding = random_decoding(random)};
  if (harness.limits.source_length > 0) job.source = random.tokens(random.between(1, 40), 8);
  wire::Decoding& decoding = job.decoding;
  decoding.do_sample = kind == Kind::kSampled;
  decoding.num_beam_groups = kind == Kind::kGroups ? random.between(2, 3) : 1;
  decoding.num_beams = decoding.num_beam_groups * random.between(kind == Kind::kGroups ? 1 : 2, 4);
  decoding.diversity_penalty = random.pick({0.3F, 1.1F, 10});
  decoding.pad_token = random.between(0, 7);
  decoding.length_penalty = random.pick({1, 1, 0, -0.7F, 0.6F, 2});
  decoding.early_stopping = static_cast<wire::EarlyStopping>(random.between(0, 2));
  if (decoding.end_tokens.empty() && !random.one_in(4)) decoding.end_tokens = {random.between(0, 7)};
  if (random.one_in(2)) decoding.logit_bias.clear();
  if (random.one_in(2)) {
    decoding.repetition_penalty = 1;
    decoding.frequency_penalty = decoding.presence_penalty = 0;
  }
  decoding.renormalize_logits = kind != Kind::kGroups && random.one_in(3);
  job.output_count = random.between(1, decoding.num_beams);
  return job;
}

void expect_reference_over_random_settings(Kind kind) {
  for (uint64_t seed = 0; seed < 500 && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Harness harness({.model = {.vocabulary_size = static_cast<int32_t>(random.pick({8, 12, 12, 40}))},
                     .source_length = random.one_in(2) ? 64 : 0,
                     .block_count = random.one_in(2) ? 24 : 256});
    for (int32_t count = 0; count < 4; ++count) harness.submit(random_beam_job(random, kind, harness));
    harness.finish_and_expect_reference();
  }
}

TEST(Beams, FollowTransformersOverRandomSettings) { expect_reference_over_random_settings(Kind::kPlain); }
TEST(Beams, SampledFollowTransformersOverRandomSettings) {
  expect_reference_over_random_settings(Kind::kSampled);
}
TEST(Beams, GroupsFollowTransformersOverRandomSettings) {
  expect_reference_over_random_settings(Kind::kGroups);
}

TEST(Beams, TiesGoToTheLowerBeamAndToken) {
  for (int32_t seed = 0; seed < 50; ++seed) {
    Harness harness({.model = {.vocabulary_size = 60, .has_ties = true}});
    wire::Job job = with_beams(plain_job(seed, 4, 12), 4);
    job.decoding.end_tokens = {2};
    job.decoding.no_repeat_ngram_size = seed % 3;
    harness.expect_reference(harness.run(job));
  }
}

TEST(Beams, AskNoMoreThanTheirEditsNeed) {
  struct Case {
    const char* name;
    std::function<void(wire::Decoding&)> apply;
    int32_t queries_per_row;
    bool follows_up;
  };
  const std::vector<Case> cases = {
      {"bans and forced tokens",
       [](wire::Decoding& decoding) {
         decoding.no_repeat_ngram_size = 1;
         decoding.min_new_tokens = 20;
         decoding.end_tokens = decoding.forced_end_tokens = {2};
       },
       1, false},
      {"a repetition penalty", [](wire::Decoding& decoding) { decoding.repetition_penalty = 2.5F; }, 1,
       false},
      {"a bias",
       [](wire::Decoding& decoding) {
         decoding.logit_bias.push_back({7, 5});
       },
       2, false},
      {"many bans", [](wire::Decoding& decoding) { decoding.suppress_tokens = Random(1).tokens(900, 500); },
       2, false},
      {"a reward for repeats", [](wire::Decoding& decoding) { decoding.repetition_penalty = 0.5F; }, 2,
       true}};
  for (const Case& entry : cases) {
    SCOPED_TRACE(entry.name);
    Harness harness({.model = {.vocabulary_size = 500}});
    wire::Job job = with_beams(plain_job(1, 1, 10), 5);
    entry.apply(job.decoding);
    harness.expect_reference(harness.run(job));
    EXPECT_LE(harness.executor.queries, harness.executor.rows * entry.queries_per_row);
    EXPECT_EQ(harness.executor.follow_ups > 0, entry.follows_up);
  }
}

TEST(Beams, AskAgainWhenAListCannotSettleTheRow) {
  for (const bool samples : {false, true}) {
    Harness harness({.model = {.vocabulary_size = 600}});
    wire::Job job = with_beams(plain_job(1, 1, 6), 4);
    job.prompt = Random(2).tokens(2500, 600);  // The penalty falls on nearly every token.
    job.decoding.repetition_penalty = 1.6F;
    job.decoding.do_sample = samples;
    job.decoding.top_p = 0.99F;
    job.decoding.logprobs = true;
    job.decoding.top_logprobs = 2;
    harness.expect_reference(harness.run(job));
    EXPECT_GT(harness.executor.follow_ups, samples ? 6 : 0);
  }
}

// With one new token, the two outputs are the first two draws without replacement.
TEST(Beams, SampledHaveTheExactDistribution) {
  constexpr int32_t kTokens = 6;
  constexpr int32_t kSeeds = 10'000;
  Harness harness({.model = {.vocabulary_size = kTokens, .spread = 3}});
  wire::Job job = with_beams(plain_job(1, 3, 1), 2);
  job.decoding.do_sample = true;
  job.decoding.temperature = 1.4F;
  std::map<std::pair<int32_t, int32_t>, double> counts;
  for (job.decoding.seed = 0; job.decoding.seed < kSeeds; ++job.decoding.seed) {
    const std::vector<wire::OutputUpdate>& outputs = harness.run(job).outputs;
    ++counts[std::minmax(outputs[0].tokens.at(0), outputs[1].tokens.at(0))];
    harness.outcomes.clear();
  }

  const std::vector<double> exact = softmax(reference_scores(harness.model, job, job.prompt));
  double chi_square = 0;
  for (int32_t low = 0; low < kTokens; ++low) {
    for (int32_t high = low + 1; high < kTokens; ++high) {
      const double expected =
          kSeeds * exact[low] * exact[high] * (1 / (1 - exact[low]) + 1 / (1 - exact[high]));
      chi_square += std::pow(counts[{low, high}] - expected, 2) / expected;
    }
  }
  EXPECT_LT(chi_square, 36.1);  // The 99.9th percentile at 14 degrees of freedom.
}

TEST(Beams, ShareThePromptAndCopyOnlyForExtraChildren) {
  Harness harness({.step_rows = 256});
  harness.submit(with_beams(plain_job(1, 200, 40), 5));
  harness.step(2);
  EXPECT_EQ(harness.executor.copies, 4);
  while (!harness.engine.idle()) {
    harness.step();
    EXPECT_LE(harness.executor.last_batch.block_copies.size(), 4U);
    EXPECT_LE(harness.engine.load().blocks_in_use, 200 / 16 + 5 * 3);
  }
  harness.finish_and_expect_reference();
  EXPECT_EQ(harness.executor.rows, 200 + 5 * 39);

  wire::Job job = with_beams(plain_job(2, 5, 40), 5);
  job.decoding.num_beam_groups = 5;  // After the first step, each beam has one child.
  job.decoding.diversity_penalty = 1;
  const int64_t copies = harness.executor.copies;
  harness.expect_reference(harness.run(job));
  EXPECT_EQ(harness.executor.copies - copies, 4);
}

TEST(Beams, AHundredAndTwentyEightShrinkToFitAndSurvivePreemption) {
  Harness harness({.model = {.vocabulary_size = 200}, .block_count = 2 + 128 * 3, .step_rows = 160});
  const Outcome& beams = harness.submit(with_beams(plain_job(1, 40, INT32_MAX), 128));
  harness.step(30);
  harness.submit(plain_job(2, 1900, 2, /*client=*/1));
  harness.submit(with_beams(plain_job(3, 4, 2, /*client=*/2), 20));
  harness.finish_and_expect_reference();
  EXPECT_EQ(beams.outputs[127].tokens.size(), 40U);
  EXPECT_GT(harness.engine.load().preemptions, 0U);
}

TEST(Beams, ANanOrAnOverflowFailsThatJobAlone) {
  Harness harness({.model = {.poison_token = 23}});
  wire::Job job = with_beams(plain_job(1, 5, 20), 3);
  job.decoding.logit_bias = {{23, -INFINITY}};
  const Outcome& neighbour = harness.submit(job);
  job.decoding.logit_bias = {{23, 9}};
  const Outcome& poisoned = harness.submit(job);
  job.decoding.logit_bias = {{3, 3e38F}};
  job.decoding.suppress_tokens = {23};
  const Outcome& overflowed = harness.submit(job);
  harness.finish();
  harness.expect_reference(neighbour);
  ASSERT_TRUE(poisoned.failure && overflowed.failure);
  EXPECT_NE(poisoned.failure->message.find("NaN"), std::string::npos);
  EXPECT_NE(overflowed.failure->message.find("overflowed"), std::string::npos);
}

}  // namespace
}  // namespace shardwise::worker
