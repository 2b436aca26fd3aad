// The state of a job from its arrival to its end.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "comm/wire/job.h"
#include "worker/engine/beam_search.h"
#include "worker/engine/bundle.h"
#include "worker/engine/engine.h"
#include "worker/engine/sampler.h"

namespace shardwise::worker {

struct Request {
  Request(wire::Job submitted, const EngineLimits& limits);
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;

  [[nodiscard]] int32_t prompt_length() const { return static_cast<int32_t>(job.prompt.size()); }
  [[nodiscard]] int32_t source_length() const { return static_cast<int32_t>(job.source.size()); }
  [[nodiscard]] bool has_beams() const { return width > 1; }
  [[nodiscard]] bool reports_progress() const { return job.wants_partial_output && !has_beams(); }
  // Whether a prompt token still lacks a log-probability that was asked for.
  [[nodiscard]] bool is_scoring_prompt() const;
  // Whether its source has blocks, and no plan has filled them yet.
  [[nodiscard]] bool awaits_encoder() const { return source_table && source_table->filled() == 0; }

  // Bundles, rules and the search are made on first use, so a job in the queue costs only its own bytes.
  Bundle& bundle(int32_t index);
  // The waiting bundle with the lowest index. There must be one.
  Bundle& next_waiting();
  void count_cached_tokens(int32_t count);

  // The first failure stands.
  void fail(bool invalid_request, std::string message);
  void fail_with_no_token(int32_t generated);
  void fail_with_overflow();
  // Moves out all that has not been reported.
  wire::JobUpdate take_update();

  const wire::Job job;
  const int32_t width;  // The seats that each of its bundles takes.
  const Sampler sampler;
  const int32_t final_length;  // No sequence grows beyond it.
  std::optional<EditRules> rules;
  std::optional<BeamSearch> search;
  std::vector<Bundle> bundles;             // One per sample, or one for all the beams.
  std::optional<BlockTable> source_table;  // Held while any bundle runs.

  uint64_t arrival = 0;  // Larger for those that came later.
  int32_t waiting_count;
  int32_t running_count = 0;
  Bundle* prompt_runner = nullptr;  // Computes the prompt for all the bundles that have no token yet.

  int32_t scored_rows = 0;  // Prompt rows that have given their log-probability.
  wire::Logprobs unreported_prompt_logprobs;
  int32_t cached_tokens = 0;
  bool cached_tokens_fixed = false;  // Replays and later waves add nothing to the count.
  bool has_first_token = false;
  bool has_news = false;
  std::optional<wire::JobFailure> failure;
};

}  // namespace shardwise::worker
