#include "tests/worker/engine/harness.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "tests/worker/engine/reference.h"
#include "tests/worker/engine/reference_beams.h"

namespace shardwise::worker {
namespace {

constexpr int32_t kMostSteps = 200'000;

EngineLimits limits_of(const Setting& setting) {
  return {setting.model.vocabulary_size, setting.context_length, setting.source_length, setting.block_count,
          setting.step_rows};
}

bool has_beams(const wire::Job& job) { return job.decoding.num_beams > 1 && job.decoding.max_new_tokens > 0; }

template <typename Value>
void extend(std::vector<Value>& values, const std::vector<Value>& more) {
  values.insert(values.end(), more.begin(), more.end());
}

void extend(wire::Logprobs& logprobs, const wire::Logprobs& more) {
  extend(logprobs.chosen, more.chosen);
  extend(logprobs.best, more.best);
}

bool same(const wire::Logprobs& actual, const wire::Logprobs& expected) {
  const auto near = [](float left, float right) { return std::abs(left - right) < 1e-4; };
  const auto same_entry = [&](wire::TokenLogprob left, wire::TokenLogprob right) {
    return left.token == right.token && near(left.logprob, right.logprob);
  };
  return std::ranges::equal(actual.chosen, expected.chosen, near) &&
         std::ranges::equal(actual.best, expected.best, [&](const auto& left, const auto& right) {
           return std::ranges::equal(left, right, same_entry);
         });
}

}  // namespace

int32_t Random::between(int32_t lowest, int32_t highest) {
  generator_.discard(1);  // The first numbers of neighbouring seeds are alike.
  return lowest + static_cast<int32_t>(generator_() % (highest - lowest + 1));
}

float Random::pick(std::initializer_list<float> values) {
  return values.begin()[between(0, static_cast<int32_t>(values.size()) - 1)];
}

std::vector<int32_t> Random::tokens(int32_t count, int32_t vocabulary_size) {
  std::vector<int32_t> result(count);
  for (int32_t& token : result) token = between(0, vocabulary_size - 1);
  return result;
}

wire::Job plain_job(uint64_t prompt_seed, int32_t prompt_length, int32_t max_new_tokens, uint64_t client) {
  return {.client = client,
          .prompt = Random(prompt_seed).tokens(prompt_length, 6),
          .decoding = {.max_new_tokens = max_new_tokens},
          .wants_partial_output = true};
}

wire::Job source_job(uint64_t source_seed, int32_t source_length, int32_t max_new_tokens, uint64_t client) {
  wire::Job job = plain_job(source_seed, source_length, max_new_tokens, client);
  job.source = std::exchange(job.prompt, {0});
  return job;
}

wire::Job with_beams(wire::Job job, int32_t num_beams) {
  job.output_count = job.decoding.num_beams = num_beams;
  return job;
}

wire::Decoding random_decoding(Random& random) {
  const auto some_tokens = [&](int32_t odds) {
    return random.tokens(random.one_in(odds) ? random.between(1, 3) : 0, 8);
  };
  wire::Decoding decoding{
      .max_new_tokens = random.between(0, 30),
      .min_new_tokens = random.one_in(3) ? random.between(0, 20) : 0,
      .end_tokens = some_tokens(2),
      .ignore_end_tokens = random.one_in(4),
      .do_sample = !random.one_in(3),
      .seed = static_cast<uint64_t>(random.between(0, 1 << 20)),
      .temperature = random.pick({1, 1, 0.3F, 0.92F, 2.5F}),
      .top_k = static_cast<int32_t>(random.pick({0, 0, 1, 2, 5, 50})),
      .top_p = random.pick({1, 1, 0, 0.31F, 0.93F}),
      .min_p = random.pick({0, 0, 0, 0.01F, 0.2F, 1}),
      .repetition_penalty = random.pick({1, 1, 0.5F, 1.3F}),
      .frequency_penalty = random.pick({0, 0, 0.25F, -0.125F}),
      .presence_penalty = random.pick({0, 0, 1.5F, -0.5F}),
      .no_repeat_ngram_size = static_cast<int32_t>(random.pick({0, 0, 0, 1, 2, 3, 4, 100})),
      .suppress_tokens = some_tokens(4),
      .begin_suppress_tokens = some_tokens(3),
      .forced_end_tokens = some_tokens(4),
      .logprobs = random.one_in(2),
      .prompt_logprobs = random.one_in(3),
      .top_logprobs = static_cast<int32_t>(random.pick({0, 0, 3, 100}))};
  for (int32_t words = random.between(-20, 20); words > 0; --words) {
    decoding.bad_words.push_back(random.tokens(random.one_in(10) ? 1 : random.between(2, 4), 8));
  }
  for (int32_t token = 0; token < 8; ++token) {
    if (random.one_in(6)) decoding.logit_bias.push_back({token, random.pick({-INFINITY, -2, 1, 4})});
  }
  if (random.one_in(3)) decoding.forced_bos_token = random.between(0, 7);
  return decoding;
}

Harness::Harness(const Setting& setting)
    : model(setting.model), limits(limits_of(setting)), executor(model, limits), engine(limits, executor) {}

Outcome& Harness::submit(wire::Job job) {
  job.id = outcomes.size() + 1;
  Outcome& outcome = outcomes[job.id];
  outcome.job = job;
  outcome.outputs.resize(job.output_count);
  outcome.stopped.resize(job.output_count);
  engine.submit(std::move(job));
  return outcome;
}

void Harness::cancel(Outcome& outcome) {
  collect();
  outcome.cancelled |= !outcome.ended;
  engine.cancel(outcome.job.id);
}

void Harness::stop_output(Outcome& outcome, int32_t index) {
  outcome.stopped[index] = true;
  engine.stop_output(outcome.job.id, index);
}

void Harness::collect() {
  std::vector<wire::JobId> ids;
  for (const wire::JobUpdate& update : engine.take_updates()) {
    ids.push_back(update.id);
    Outcome& outcome = outcomes.at(update.id);
    ASSERT_FALSE(outcome.ended || outcome.cancelled) << "an update after the end of job " << update.id;
    ASSERT_EQ(outcome.cached_tokens.value_or(update.cached_tokens), update.cached_tokens);
    outcome.cached_tokens = update.cached_tokens;
    outcome.failure = update.failure;
    outcome.ended = update.finished || update.failure;
    ASSERT_TRUE(outcome.ended || (outcome.job.wants_partial_output && !has_beams(outcome.job)));
    extend(outcome.prompt_logprobs, update.prompt_logprobs);
    for (const wire::OutputUpdate& gain : update.outputs) {
      wire::OutputUpdate& output = outcome.outputs.at(gain.index);
      ASSERT_TRUE(output.finish_reason == wire::FinishReason::kNone) << "an output went on after its end";
      extend(output.tokens, gain.tokens);
      extend(output.logprobs, gain.logprobs);
      output.finish_reason = gain.finish_reason;
      output.score = gain.score;
    }
  }
  std::sort(ids.begin(), ids.end());
  ASSERT_TRUE(std::adjacent_find(ids.begin(), ids.end()) == ids.end()) << "two updates for one job";
}

void Harness::step(int32_t count) {
  for (int32_t done = 0; done < count; ++done) engine.step();
  collect();
}

void Harness::finish() {
  for (int32_t steps = 0; !engine.idle(); ++steps) {
    ASSERT_LT(steps, kMostSteps) << "the engine does not finish";
    step();
  }
  collect();
  const wire::ReplicaLoad load = engine.load();
  ASSERT_EQ(load.blocks_in_use, 0);
  ASSERT_EQ(load.running, 0);
  ASSERT_EQ(load.waiting, 0);
  for (const auto& [id, outcome] : outcomes) ASSERT_TRUE(outcome.ended || outcome.cancelled) << "job " << id;
}

Outcome& Harness::run(wire::Job job) {
  Outcome& outcome = submit(std::move(job));
  finish();
  return outcome;
}

// Deals the blocks out: first to the source and the prompt, then one to each beam for as long as they last.
int32_t Harness::longest_sequence(const wire::Job& job) const {
  const int32_t width = has_beams(job) ? job.decoding.num_beams : 1;
  int64_t length = std::ssize(job.prompt) / 16 * 16;
  int64_t left = limits.block_count - (std::ssize(job.source) + 15) / 16 - length / 16;
  for (; left >= width; left -= width) length += 16;
  return left < 0 ? 0 : static_cast<int32_t>(std::min<int64_t>(length, limits.context_length));
}

void Harness::expect_reference_beams(const Outcome& outcome) const {
  if (outcome.cancelled) return;
  const std::vector<wire::OutputUpdate> expected =
      reference_beams(model, outcome.job, longest_sequence(outcome.job));
  ASSERT_EQ(outcome.failure.has_value(), expected.empty())
      << (outcome.failure ? outcome.failure->message : "");
  if (expected.empty()) return;
  for (int32_t index = 0; index < outcome.job.output_count; ++index) {
    SCOPED_TRACE(testing::Message() << "job " << outcome.job.id << ", output " << index);
    const wire::OutputUpdate& actual = outcome.outputs[index];
    const wire::OutputUpdate& beam = expected[std::min<size_t>(index, expected.size() - 1)];
    ASSERT_EQ(actual.tokens, beam.tokens);
    ASSERT_TRUE(actual.finish_reason == beam.finish_reason && same(actual.logprobs, beam.logprobs));
    const float score = index < std::ssize(expected) ? *beam.score : -1e9F;
    ASSERT_NEAR(actual.score.value(), score, 1e-5 * (1 + std::abs(score)));
  }
  ASSERT_TRUE(same(outcome.prompt_logprobs, reference_prompt_logprobs(model, outcome.job)));
}

void Harness::expect_reference(const Outcome& outcome) const {
  const int32_t longest = longest_sequence(outcome.job);
  if (std::ssize(outcome.job.prompt) + std::min(outcome.job.decoding.max_new_tokens, 1) > longest) {
    ASSERT_TRUE(outcome.failure && outcome.failure->invalid_request) << "job " << outcome.job.id;
    return;
  }
  if (has_beams(outcome.job)) return expect_reference_beams(outcome);
  bool runs_out_of_tokens = false;
  bool has_whole_output = false;
  for (int32_t index = 0; index < outcome.job.output_count; ++index) {
    auto expected = reference_output(model, outcome.job, index, longest);
    runs_out_of_tokens |= !expected;
    if (!expected || outcome.failure) continue;

    const wire::OutputUpdate& actual = outcome.outputs[index];
    if (outcome.cancelled || (outcome.stopped[index] && actual.tokens.size() < expected->tokens.size())) {
      expected->tokens.resize(actual.tokens.size());
      ASSERT_TRUE(outcome.cancelled || actual.finish_reason == wire::FinishReason::kStop);
    } else if (!outcome.stopped[index]) {
      has_whole_output = true;
      ASSERT_TRUE(actual.finish_reason == expected->finish_reason) << "job " << outcome.job.id;
      ASSERT_TRUE(same(actual.logprobs, expected->logprobs)) << "job " << outcome.job.id;
    }
    ASSERT_EQ(actual.tokens, expected->tokens) << "job " << outcome.job.id << ", output " << index;
  }
  ASSERT_EQ(outcome.failure.has_value(), runs_out_of_tokens)
      << "job " << outcome.job.id << (outcome.failure ? ": " + outcome.failure->message : "");
  if (has_whole_output) {
    ASSERT_TRUE(same(outcome.prompt_logprobs, reference_prompt_logprobs(model, outcome.job)));
  }
}

void Harness::finish_and_expect_reference() {
  finish();
  for (const auto& [id, outcome] : outcomes) expect_reference(outcome);
}

}  // namespace shardwise::worker
