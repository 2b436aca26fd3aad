// The engine's only view of the model.
#pragma once

#include "kernels/batch.h"

namespace shardwise::worker {

// One step's work. A plan whose batch has no tokens asks more questions about the previous plan's outputs.
struct StepPlan {
  kernels::Batch batch;
  kernels::Questions questions;
};

class Executor {
 public:
  virtual ~Executor() = default;

  // Runs the plan on every rank. The answers cover the whole vocabulary, and last until the next call.
  virtual const kernels::Answers& run(const StepPlan& plan) = 0;
};

}  // namespace shardwise::worker
