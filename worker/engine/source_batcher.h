// Chooses the sources that one plan encodes.
#pragma once

#include <cstdint>
#include <vector>

#include "worker/engine/executor.h"
#include "worker/engine/roster.h"

namespace shardwise::worker {

class SourceBatcher {
 public:
  explicit SourceBatcher(int32_t step_rows) : step_rows_(step_rows) {}

  // Fills the encoder's batch of a plan that has its block copies and no rows yet.
  void deal(const std::vector<Client*>& clients, StepPlan& plan);

 private:
  int32_t step_rows_;
  uint64_t turns_ = 0;
  std::vector<Client*> encoding_;  // Scratch: the clients that have sources to encode.
};

}  // namespace shardwise::worker
