// The state of a job from its arrival to its end.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "comm/wire/job.h"
#include "worker/engine/block_table.h"
#include "worker/engine/logit_edits.h"
#include "worker/engine/sampler.h"

namespace shardwise::worker {

struct Request;

// One output of a request. Preemption takes away its table and nothing else.
struct Sequence {
  enum class State : uint8_t { kWaiting, kRunning, kFinished };

  [[nodiscard]] int32_t length() const { return static_cast<int32_t>(tokens.size()); }
  [[nodiscard]] int32_t generated() const;
  // The rows to run before its next token can be chosen.
  [[nodiscard]] int32_t pending_rows() const { return table ? length() - table->filled() : 0; }

  // Readies it for its first token. Later calls do nothing.
  void start();
  // Skips the pending rows that the prefix cache can supply, and says how many.
  int32_t skip_cached_rows();
  // Appends a generated token, and sets `finish_reason` if it is the last.
  void append(int32_t token);
  void finish();

  Request* request = nullptr;
  int32_t index = 0;
  State state = State::kWaiting;
  std::vector<int32_t> tokens;  // The prompt, then the output.
  std::optional<OutputEdits> edits;
  // A running sequence without one is a follower: it will fork the table of its request's prompt_runner.
  std::optional<BlockTable> table;
  uint64_t admission = 0;  // Larger for those admitted later.
  bool was_preempted = false;

  wire::FinishReason finish_reason = wire::FinishReason::kNone;
  wire::OutputUpdate unreported;
};

struct Request {
  Request(wire::Job source, int32_t vocabulary_size, int32_t longest_sequence);
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;

  [[nodiscard]] int32_t prompt_length() const { return static_cast<int32_t>(job.prompt.size()); }
  // Whether a prompt token still lacks a log-probability that was asked for.
  [[nodiscard]] bool is_scoring_prompt() const;

  // Sequences and rules are made on first use, so a job in the queue costs no more than its own bytes.
  Sequence& sequence(int32_t index);
  // The waiting sequence with the lowest index. There must be one.
  Sequence& next_waiting();
  void count_cached_tokens(int32_t count);
  // Moves out all that has not been reported.
  wire::JobUpdate take_update();

  const wire::Job job;
  const Sampler sampler;
  const int32_t final_length;  // No sequence grows beyond it.
  std::optional<EditRules> rules;
  std::vector<Sequence> sequences;  // [output_count], or empty.

  uint64_t arrival = 0;  // Larger for those that came later.
  int32_t waiting_count;
  int32_t running_count = 0;
  Sequence* prompt_runner = nullptr;  // Computes the prompt for all the sequences that have no token yet.

  int32_t scored_rows = 0;  // Prompt rows that have given their log-probability.
  wire::Logprobs unreported_prompt_logprobs;
  int32_t cached_tokens = 0;
  bool cached_tokens_fixed = false;  // Replays and later waves add nothing to the count.
  bool has_first_token = false;
  bool has_news = false;
  std::optional<wire::JobFailure> failure;
};

}  // namespace shardwise::worker
