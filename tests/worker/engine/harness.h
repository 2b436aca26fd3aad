// An engine on a fake executor, and a client that joins its updates and holds them against the reference.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <vector>

#include "tests/worker/engine/fake_model.h"

namespace shardwise::worker {

class Random {
 public:
  explicit Random(uint64_t seed) : generator_(seed + 1) {}

  int32_t between(int32_t lowest, int32_t highest);
  bool one_in(int32_t count) { return between(1, count) == 1; }
  float pick(std::initializer_list<float> values);
  std::vector<int32_t> tokens(int32_t count, int32_t vocabulary_size);

 private:
  std::minstd_rand generator_;
};

// A greedy job whose prompt depends only on `prompt_seed`, with a shorter one the start of a longer one.
wire::Job plain_job(uint64_t prompt_seed, int32_t prompt_length, int32_t max_new_tokens, uint64_t client = 0);

// The same, as the input of an encoder-decoder model.
wire::Job source_job(uint64_t source_seed, int32_t source_length, int32_t max_new_tokens,
                     uint64_t client = 0);
wire::Job with_beams(wire::Job job, int32_t num_beams);
// The rules name only the first 8 tokens, so that they often meet.
wire::Decoding random_decoding(Random& random);

struct Outcome {
  wire::Job job;
  std::vector<wire::OutputUpdate> outputs;  // [output_count]
  std::vector<bool> stopped;                // [output_count] By stop_output.
  wire::Logprobs prompt_logprobs;
  std::optional<int32_t> cached_tokens;
  std::optional<wire::JobFailure> failure;
  bool ended = false;
  bool cancelled = false;
};

struct Setting {
  FakeModel model;
  int32_t context_length = 4096;
  int32_t source_length = 0;
  int32_t block_count = 256;
  int32_t step_rows = 64;
};

class Harness {
 public:
  explicit Harness(const Setting& setting = {});

  // Gives the job the next id. The outcome fills up as updates arrive.
  Outcome& submit(wire::Job job);
  void cancel(Outcome& outcome);
  void stop_output(Outcome& outcome, int32_t index);
  void collect();
  void step(int32_t count = 1);
  // Steps until the engine is idle, and checks that every job has ended and no block is held.
  void finish();
  Outcome& run(wire::Job job);

  void expect_reference(const Outcome& outcome) const;
  void finish_and_expect_reference();

  const FakeModel model;
  const EngineLimits limits;
  FakeExecutor executor;
  Engine engine;
  std::map<wire::JobId, Outcome> outcomes;

 private:
  [[nodiscard]] int32_t longest_sequence(const wire::Job& job) const;
  void expect_reference_beams(const Outcome& outcome) const;
};

}  // namespace shardwise::worker
