#include "tests/worker/engine/harness.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "tests/worker/engine/reference.h"

namespace shardwise::worker {
namespace {

constexpr int32_t kMostSteps = 200'000;

EngineLimits limits_of(const Setting& setting) {
  return {setting.model.vocabulary_size, setting.context_length, setting.block_count, setting.step_rows};
}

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

Harness::Harness(const Setting& setting)
    : model(setting.model), executor(model, limits_of(setting)), engine(limits_of(setting), executor) {}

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
    ASSERT_TRUE(outcome.ended || outcome.job.wants_partial_output);
    extend(outcome.prompt_logprobs, update.prompt_logprobs);
    for (const wire::OutputUpdate& gain : update.outputs) {
      wire::OutputUpdate& output = outcome.outputs.at(gain.index);
      ASSERT_TRUE(output.finish_reason == wire::FinishReason::kNone) << "an output went on after its end";
      extend(output.tokens, gain.tokens);
      extend(output.logprobs, gain.logprobs);
      output.finish_reason = gain.finish_reason;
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

void Harness::expect_reference(const Outcome& outcome) const {
  bool runs_out_of_tokens = false;
  bool has_whole_output = false;
  for (int32_t index = 0; index < outcome.job.output_count; ++index) {
    auto expected = reference_output(model, outcome.job, index, engine.longest_sequence());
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
