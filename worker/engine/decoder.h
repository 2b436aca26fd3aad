// Runs a batch, and questions its logits until every reader has what it needs.
#pragma once

#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "worker/engine/beam_reading.h"
#include "worker/engine/executor.h"
#include "worker/engine/reading.h"

namespace shardwise::worker {

class Decoder {
 public:
  Decoder(int32_t vocabulary_size, Executor& executor)
      : vocabulary_size_(vocabulary_size), executor_(executor), writer_(vocabulary_size) {}

  // `plan` comes with batches and no questions, and is left empty.
  void run(StepPlan& plan, std::span<const Reader> readers);

 private:
  // Lets the first readings ask, as many as one plan has room for, and says how many did.
  size_t ask(kernels::Questions& questions);

  int32_t vocabulary_size_;
  Executor& executor_;
  EditWriter writer_;
  std::vector<std::variant<Reading, BeamReading>> readings_;  // Those not yet concluded, in row order.
};

}  // namespace shardwise::worker
