// The sequences that are admitted and preempted together: one sample, or all of a request's beams.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "comm/wire/job.h"
#include "worker/engine/sequence.h"

namespace shardwise::worker {

struct Request;

struct Bundle {
  enum class State : uint8_t { kWaiting, kRunning, kFinished };

  // Admission gives a table to this one alone. The others fork it once its rows have run.
  [[nodiscard]] Sequence& first() { return sequences.front(); }
  // A running bundle with no table is a follower: it will fork the table of its request's prompt_runner.
  [[nodiscard]] bool has_table() const { return !sequences.empty() && sequences.front().table; }
  // The same for all its sequences.
  [[nodiscard]] int32_t length() const { return sequences.front().length(); }
  [[nodiscard]] int32_t generated() const;

  // Readies it for its first token. Later calls do nothing.
  void start();
  // Skips the pending rows of one of its sequences that the prefix cache can supply, and says how many.
  int32_t skip_cached_rows(Sequence& sequence) const;
  // During a replay, gives the other beams the blocks that they have in common with the first, if it has run.
  void share_replayed_blocks();
  void drop_tables();

  // Appends a sample's token, and sets `finish_reason` if it is the last.
  void append(int32_t token);
  // Replaces the sequences with these extensions of them, in this order.
  void branch(std::span<const Extension> extensions);
  void finish();

  Request* request = nullptr;
  int32_t index = 0;
  State state = State::kWaiting;
  std::vector<Sequence> sequences;  // None before start() or after finish().
  uint64_t admission = 0;           // Larger for those admitted later.
  bool was_preempted = false;

  wire::FinishReason finish_reason = wire::FinishReason::kNone;
  wire::OutputUpdate unreported;  // Of a sample.
};

}  // namespace shardwise::worker
