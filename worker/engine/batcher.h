// Deals the rows of one step among the running sequences.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/batch.h"
#include "worker/engine/roster.h"

namespace shardwise::worker {

// A sequence that is waiting for the logits of one row.
struct Reader {
  enum class Purpose : uint8_t {
    kPromptLogprob,  // Of the prompt token at position + 1.
    kNextToken,
  };

  Sequence* sequence = nullptr;
  Purpose purpose = Purpose::kNextToken;
  int32_t position = 0;
  int32_t output = 0;  // Index into Batch::output_rows.
};

class Batcher {
 public:
  explicit Batcher(int32_t step_rows) : step_rows_(step_rows) {}

  // Adds rows to a batch that has none. The readers are in row order, and last until the next call.
  const std::vector<Reader>& deal(const std::vector<Client*>& clients, kernels::Batch& batch);

 private:
  [[nodiscard]] int32_t rows_left(const kernels::Batch& batch) const;
  void deal_prompt_rows(kernels::Batch& batch);
  void add_chunks(const Client& client, int32_t allowance, kernels::Batch& batch);
  void add_rows(Sequence& sequence, int32_t row_count, kernels::Batch& batch);
  void fork_followers(Sequence& runner);

  int32_t step_rows_;
  uint64_t turns_ = 0;
  std::vector<Reader> readers_;
  std::vector<Client*> prompting_;  // Scratch: the clients that have prompt rows.
};

}  // namespace shardwise::worker
