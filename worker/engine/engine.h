// Continuous batching over a paged KV cache. The engine handles only integers, and runs on the leader.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "comm/wire/messages.h"
#include "worker/engine/executor.h"

namespace shardwise::worker {

struct EngineLimits {
  int32_t vocabulary_size = 0;
  int32_t context_length = 0;  // Most tokens in one sequence, prompt and output together.
  int32_t source_length = 0;   // Most tokens in an encoder's input; 0 if the model has no encoder.
  int32_t block_count = 0;
  int32_t step_rows = 0;  // Most rows in one batch.
  // Once so many blocks have been used, the prefix cache gives one up rather than let another be.
  int32_t retained_blocks = INT32_MAX;
};

class Engine {
 public:
  Engine(const EngineLimits& limits, Executor& executor);
  ~Engine();

  // A job that is malformed or can never fit fails at once, in the next take_updates(). A job with the id
  // of one that has not ended replaces it.
  void submit(wire::Job job);
  // These two ignore a job that has ended. Beams cannot be stopped one by one.
  void cancel(wire::JobId id);
  void stop_output(wire::JobId id, int32_t index);

  [[nodiscard]] bool idle() const;
  void step();

  // Whether an update should not wait for others: a partial-output job's first token, or a job's end.
  [[nodiscard]] bool has_urgent_update() const;
  // At most one update per job. Beams, and jobs that want no partial output, are reported when they end.
  std::vector<wire::JobUpdate> take_updates();

  [[nodiscard]] wire::ReplicaLoad load() const;
  // The context length, or less if the cache is smaller.
  [[nodiscard]] int32_t longest_sequence() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace shardwise::worker
