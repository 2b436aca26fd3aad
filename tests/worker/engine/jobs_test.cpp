#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "tests/worker/engine/harness.h"

namespace shardwise::worker {
namespace {

TEST(Jobs, AMalformedJobFailsAtOnceAndByName) {
  using Job = wire::Job;
  const std::vector<std::pair<std::string, std::function<void(Job&)>>> faults = {
      {"no tokens", [](Job& job) { job.prompt.clear(); }},
      {"the prompt has token id 24", [](Job& job) { job.prompt[1] = 24; }},
      {"token id -1", [](Job& job) { job.prompt[1] = -1; }},
      {"64 tokens", [](Job& job) { job.prompt.resize(64); }},
      {"num_return_sequences", [](Job& job) { job.output_count = 0; }},
      {"num_return_sequences", [](Job& job) { job.output_count = 1025; }},
      {"max_new_tokens", [](Job& job) { job.decoding.max_new_tokens = -1; }},
      {"temperature", [](Job& job) { job.decoding.temperature = NAN; }},
      {"top_k", [](Job& job) { job.decoding.top_k = -1; }},
      {"top_p", [](Job& job) { job.decoding.top_p = 1.5; }},
      {"min_p", [](Job& job) { job.decoding.min_p = -1; }},
      {"repetition_penalty", [](Job& job) { job.decoding.repetition_penalty = 0; }},
      {"frequency_penalty", [](Job& job) { job.decoding.frequency_penalty = INFINITY; }},
      {"top_logprobs", [](Job& job) { job.decoding.top_logprobs = -1; }},
      {"eos_token_id", [](Job& job) { job.decoding.end_tokens = {24}; }},
      {"empty word", [](Job& job) { job.decoding.bad_words.emplace_back(); }},
      {"bad_words_ids",
       [](Job& job) {
         job.decoding.bad_words = {{1, 99}};
       }},
      {"logit_bias",
       [](Job& job) {
         job.decoding.logit_bias = {{99, 1}};
       }},
      {"logit_bias",
       [](Job& job) {
         job.decoding.logit_bias = {{1, NAN}};
       }},
      {"suppress_tokens", [](Job& job) { job.decoding.suppress_tokens = {99}; }},
      {"no encoder", [](Job& job) { job.source = {1}; }},
      {"num_beams is 0", [](Job& job) { job.decoding.num_beams = 0; }},
      {"num_beams is 129", [](Job& job) { job.decoding.num_beams = 129; }},
      {"with 5 beams", [](Job& job) { job.decoding.num_beams = 5; }},
      {"exceed num_beams", [](Job& job) { job.output_count = (job.decoding.num_beams = 2) + 1; }},
      {"length_penalty", [](Job& job) { job.decoding = {.num_beams = 2, .length_penalty = NAN}; }},
      {"num_beam_groups is 0", [](Job& job) { job.decoding = {.num_beams = 2, .num_beam_groups = 0}; }},
      {"must divide", [](Job& job) { job.decoding = {.num_beams = 3, .num_beam_groups = 2}; }},
      {"do_sample", [](Job& job) { job.decoding.num_beams = job.decoding.num_beam_groups = 2; }},
      {"diversity_penalty",
       [](Job& job) { job.decoding = {.num_beams = 2, .num_beam_groups = 2, .diversity_penalty = -1}; }},
      {"forced_bos_token_id", [](Job& job) { job.decoding.forced_bos_token = 99; }}};
  Harness harness({.block_count = 4});
  for (const auto& [words, spoil] : faults) {
    Job job = plain_job(1, 5, 5);
    job.decoding.do_sample = true;
    spoil(job);
    const Outcome& outcome = harness.submit(job);
    EXPECT_TRUE(harness.engine.idle() && harness.engine.has_urgent_update());
    harness.collect();
    ASSERT_TRUE(outcome.failure && outcome.failure->invalid_request) << words;
    EXPECT_NE(outcome.failure->message.find(words), std::string::npos) << outcome.failure->message;
  }
}

TEST(Jobs, OutputEndsAtTheSmallerOfContextAndCache) {
  for (const Setting& setting : {Setting{.context_length = 64}, Setting{.block_count = 4}}) {
    Harness harness(setting);
    EXPECT_EQ(harness.engine.longest_sequence(), 64);
    wire::Job job = plain_job(1, 50, INT32_MAX);
    job.output_count = 3;
    EXPECT_EQ(harness.run(job).outputs[2].tokens.size(), 14U);
    EXPECT_EQ(harness.run(plain_job(2, 63, 5)).outputs[0].tokens.size(), 1U);
    EXPECT_FALSE(harness.run(plain_job(3, 64, 0)).failure);
    harness.finish_and_expect_reference();
  }
}

TEST(Jobs, OnlyAStreamsFirstTokenAndAnEndAreUrgent) {
  Harness harness;
  wire::Job quiet = plain_job(1, 5, 4);
  quiet.wants_partial_output = false;
  harness.submit(quiet);
  harness.engine.step();
  EXPECT_FALSE(harness.engine.has_urgent_update());
  EXPECT_TRUE(harness.engine.take_updates().empty());

  harness.submit(plain_job(2, 5, 10));
  for (const bool urgent : {true, false, true, false}) {
    harness.engine.step();
    EXPECT_EQ(harness.engine.has_urgent_update(), urgent);
    harness.collect();
  }
  harness.finish_and_expect_reference();
}

TEST(Jobs, CancelFreesBlocksAtOnceAndStopOutputEndsOneOutput) {
  Harness harness;
  wire::Job job = plain_job(1, 40, 30);
  job.output_count = 2;
  Outcome& cancelled = harness.submit(job);
  harness.step(3);
  EXPECT_EQ(harness.engine.load().running, 1);
  harness.cancel(cancelled);
  EXPECT_EQ(harness.engine.load().blocks_in_use, 0);

  Outcome& stopped = harness.submit(job);
  harness.step(3);
  harness.stop_output(stopped, 0);
  harness.engine.stop_output(stopped.job.id, 7);
  harness.finish_and_expect_reference();
  EXPECT_EQ(stopped.outputs[0].tokens.size(), 3U);
  EXPECT_EQ(stopped.outputs[1].tokens.size(), 30U);
}

TEST(Jobs, AJobReplacesARunningOneWithItsId) {
  Harness harness;
  wire::Job old = plain_job(1, 40, 30);
  old.id = 1;
  harness.engine.submit(old);
  harness.engine.step();
  harness.expect_reference(harness.run(plain_job(2, 10, 10)));
}

}  // namespace
}  // namespace shardwise::worker
