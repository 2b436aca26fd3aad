// The engine's only view of the model.
#pragma once

#include "kernels/batch.h"

namespace shardwise::worker {

// One step's work. A plan with no tokens at all asks more questions about the previous plan's outputs.
struct StepPlan {
  // Runs first, through the encoder, and fills each source's blocks with its cross-attention keys and values.
  // A source is whole, from position 0, and is listed twice with the same rows and table: as a sequence and
  // as a source. The tokens number at most step_rows, unless they are a single source. There are no outputs.
  kernels::Batch encoder_batch;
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
