// A model whose logits are a hash of the whole context, and an executor that runs it through block tables.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "worker/engine/engine.h"

namespace shardwise::worker {

struct FakeModel {
  // The logits that follow these tokens, given this input to the encoder.
  [[nodiscard]] std::vector<float> logits(std::span<const int32_t> source,
                                          std::span<const int32_t> tokens) const;

  int32_t vocabulary_size = 24;
  float spread = 6;           // The width of the logits' range.
  bool has_ties = false;      // Logits are whole numbers.
  int32_t poison_token = -1;  // Every row from this token on has a NaN.
};

// Throws std::logic_error if a plan breaks the contract of kernels/batch.h, or reads a slot that was computed
// for another position, prefix or source.
class FakeExecutor : public Executor {
 public:
  FakeExecutor(const FakeModel& model, const EngineLimits& limits);

  const kernels::Answers& run(const StepPlan& plan) override;

  int64_t rows = 0;
  int64_t encoder_rows = 0;
  int64_t copies = 0;
  int64_t queries = 0;
  int64_t follow_ups = 0;
  int64_t most_candidates = 0;  // In one plan.
  int32_t highest_block = -1;
  kernels::Batch last_batch;
  kernels::Questions last_questions;

 private:
  struct Slot {
    int32_t token = -1;
    uint64_t context = 0;  // A hash of the tokens up to this one, as deeper layers' K and V are.
    bool is_of_source = false;
    int64_t step = -1;
  };

  void run_encoder(const kernels::Batch& batch);
  void run_batch(const kernels::Batch& batch);
  void write_rows(const kernels::Batch& batch, bool is_of_source);
  std::vector<int32_t> read_source(const kernels::Batch& batch, const kernels::SourceRows& source);
  Slot& slot_of(const kernels::Batch& batch, int32_t first_block, int32_t position);
  void answer(const kernels::Query& query, const kernels::Questions& questions);

  FakeModel model_;
  int32_t step_rows_;
  bool has_encoder_;
  int64_t step_ = 0;
  std::vector<Slot> slots_;                  // [blocks][kBlockTokens]
  std::vector<std::vector<float>> outputs_;  // [output rows][vocabulary]
  kernels::Answers answers_;
};

}  // namespace shardwise::worker
