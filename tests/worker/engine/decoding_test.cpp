#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "tests/worker/engine/harness.h"
#include "tests/worker/engine/reference.h"

namespace shardwise::worker {
namespace {

wire::Job sampled_job(int32_t max_new_tokens, int32_t output_count) {
  wire::Job job = plain_job(1, 5, max_new_tokens);
  job.output_count = output_count;
  job.decoding.do_sample = true;
  job.decoding.seed = 7;
  return job;
}

TEST(Decoding, FollowsTransformersOverRandomSettings) {
  for (uint64_t seed = 0; seed < 500 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Harness harness({.model = {.vocabulary_size = random.one_in(2) ? 8 : 40, .has_ties = random.one_in(3)}});
    for (int32_t count = 0; count < 5; ++count) {
      harness.submit({.prompt = random.tokens(random.one_in(3) ? 1 : random.between(2, 25), 8),
                      .output_count = random.between(1, 3),
                      .decoding = random_decoding(random)});
    }
    harness.finish_and_expect_reference();
  }
}

TEST(Decoding, DrawsTheSameWhetherOrNotTheShortlistSettlesIt) {
  struct Filters {
    int32_t top_k;
    float top_p;
    float min_p;
  };
  for (const Filters filters :
       {Filters{0, 0.9F, 0}, {0, 1, 0.001F}, {0, 1, 0.1F}, {700, 1, 0}, {50, 0.9F, 0}}) {
    // Flat rows, whose kept tokens outnumber a shortlist; with ties, so do those that equal the k-th.
    Harness harness({.model = {.vocabulary_size = 5000, .spread = 8, .has_ties = filters.top_k == 50}});
    wire::Job job = sampled_job(6, 3);
    job.decoding.top_k = filters.top_k;
    job.decoding.top_p = filters.top_p;
    job.decoding.min_p = filters.min_p;
    job.decoding.logprobs = true;
    harness.submit(plain_job(2, 9, 6));
    harness.submit(job);
    harness.finish_and_expect_reference();
    EXPECT_GT(harness.executor.follow_ups, 0);
  }
}

TEST(Decoding, SettlesPeakedRowsInOnePlan) {
  Harness harness({.model = {.vocabulary_size = 5000, .spread = 200}});
  wire::Job job = sampled_job(20, 2);
  job.decoding.top_p = 0.95F;
  harness.expect_reference(harness.run(job));
  EXPECT_EQ(harness.executor.follow_ups, 0);
  EXPECT_LT(harness.executor.most_candidates, 1000);
}

TEST(Decoding, AsksForNoMoreThanItNeeds) {
  Harness harness;
  const auto only_query = [&](const wire::Job& job) {
    harness.run(job);
    EXPECT_EQ(harness.executor.last_questions.queries.size(), 1U);
    return harness.executor.last_questions.queries.at(0);
  };
  wire::Job job = plain_job(1, 5, 1);
  kernels::Query query = only_query(job);
  EXPECT_TRUE(query.candidate_count == 1 && !query.noisy && !query.wants_log_sum);
  job.decoding.logprobs = true;
  EXPECT_TRUE(only_query(job).wants_log_sum);

  job = sampled_job(1, 1);
  query = only_query(job);
  EXPECT_TRUE(query.candidate_count == 1 && query.noisy && !query.wants_log_sum);
  job.decoding.top_k = 5;
  job.decoding.top_p = 0.9F;
  query = only_query(job);
  EXPECT_TRUE(query.candidate_count < 15 && !query.noisy && !query.wants_log_sum);
}

TEST(Decoding, BoundsTheCandidatesOfOnePlan) {
  Harness harness({.model = {.vocabulary_size = 3000}, .block_count = 1024, .step_rows = 512});
  wire::Job job = sampled_job(1, 400);
  job.decoding.top_k = 2999;
  job.decoding.top_p = 0.01F;
  const Outcome& outcome = harness.run(job);
  EXPECT_LT(harness.executor.most_candidates, 1'100'000);
  EXPECT_EQ(harness.engine.load().steps, 1U);
  for (const int32_t index : {0, 399}) {
    EXPECT_EQ(outcome.outputs[index].tokens, reference_output(harness.model, job, index, 100)->tokens);
  }
}

TEST(Decoding, SamplesHaveTheExactDistribution) {
  const std::vector<std::function<void(wire::Decoding&)>> settings = {
      [](wire::Decoding&) {}, [](wire::Decoding& decoding) { decoding.temperature = 1.7F; },
      [](wire::Decoding& decoding) { decoding.top_k = 6; },
      [](wire::Decoding& decoding) { decoding.top_p = 0.8F; },
      [](wire::Decoding& decoding) { decoding.min_p = 0.25F; }};
  for (const auto& apply : settings) {
    Harness harness({.model = {.vocabulary_size = 16, .spread = 3}});
    wire::Job job = sampled_job(1, 100);
    apply(job.decoding);
    constexpr int32_t kSeeds = 200;
    std::vector<double> counts(16);
    for (job.decoding.seed = 0; job.decoding.seed < kSeeds; ++job.decoding.seed) {
      for (const wire::OutputUpdate& output : harness.run(job).outputs) ++counts[output.tokens.at(0)];
    }

    const std::vector<double> exact = softmax(reference_scores(harness.model, job, job.prompt));
    double chi_square = 0;
    for (size_t token = 0; token < exact.size(); ++token) {
      const double expected = exact[token] * kSeeds * job.output_count;
      if (expected == 0) {
        EXPECT_EQ(counts[token], 0);
      } else {
        chi_square += std::pow(counts[token] - expected, 2) / expected;
      }
    }
    EXPECT_LT(chi_square, 37.7);  // The 99.9th percentile at 15 degrees of freedom, the most that there are.
  }
}

TEST(Decoding, TinyTemperatureIsGreedy) {
  Harness harness;
  const Outcome& greedy = harness.run(plain_job(1, 5, 20));
  for (const float temperature : {0.0F, 1e-44F, 1e-30F}) {
    wire::Job job = sampled_job(20, 1);
    job.decoding.temperature = temperature;
    job.decoding.top_p = 0.5F;
    EXPECT_EQ(harness.run(job).outputs[0].tokens, greedy.outputs[0].tokens);
  }
}

TEST(Decoding, HugeTemperatureStillKeepsTheTopK) {
  Harness harness;
  wire::Job job = sampled_job(20, 4);
  job.decoding.temperature = 1e30F;
  job.decoding.top_k = 3;
  harness.expect_reference(harness.run(job));
}

TEST(Decoding, OverflowOrBanningEveryTokenFailsThatJobAlone) {
  Harness harness;
  const Outcome& neighbour = harness.submit(plain_job(1, 5, 40));
  wire::Job overflowing = sampled_job(5, 2);
  overflowing.decoding.temperature = 0.01F;
  overflowing.decoding.logit_bias = {{3, 3e38F}};
  const Outcome& overflowed = harness.submit(overflowing);
  wire::Job banning = sampled_job(40, 2);
  banning.decoding.no_repeat_ngram_size = 1;
  const Outcome& banned = harness.submit(banning);
  harness.finish();

  harness.expect_reference(neighbour);
  ASSERT_TRUE(overflowed.failure && banned.failure);
  EXPECT_TRUE(overflowed.failure->invalid_request && banned.failure->invalid_request);
  EXPECT_NE(overflowed.failure->message.find("overflowed"), std::string::npos);
  EXPECT_NE(banned.failure->message.find("every token is banned"), std::string::npos);
}

TEST(Decoding, HandlesTensOfThousandsOfBadWords) {
  Harness harness({.model = {.vocabulary_size = 40}});
  Random random(3);
  wire::Job job = sampled_job(60, 1);
  for (int32_t word = 0; word < 21'000; ++word) job.decoding.bad_words.push_back(random.tokens(3, 40));
  const Outcome& outcome = harness.run(job);
  EXPECT_FALSE(outcome.failure);
  harness.expect_reference(outcome);
}

}  // namespace
}  // namespace shardwise::worker
