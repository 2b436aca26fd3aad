// Deals the rows of one step among the running sequences.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/batch.h"
#include "worker/engine/reader.h"
#include "worker/engine/roster.h"

namespace shardwise::worker {

class Batcher {
 public:
  explicit Batcher(int32_t step_rows) : step_rows_(step_rows) {}

  // Adds rows to a batch that has none, but for those whose source awaits the encoder. The readers are in row
  // order, and last until the next call.
  const std::vector<Reader>& deal(const std::vector<Client*>& clients, kernels::Batch& batch);

 private:
  // The rows that one sequence has been dealt.
  struct Piece {
    Bundle* bundle = nullptr;
    int32_t member = 0;          // Index into Bundle::sequences.
    kernels::SequenceRows rows;  // `first_row` is not yet known.
  };

  void deal_prompt_rows(kernels::Batch& batch);
  void deal_chunks(const Client& client, int32_t allowance, kernels::Batch& batch);
  void deal_rows(Bundle& bundle, int32_t member, int32_t row_count, kernels::Batch& batch);
  void lay_out(kernels::Batch& batch);
  void add_readers(const Piece& piece, kernels::Batch& batch);
  void fork_followers(Bundle& runner);

  int32_t step_rows_;
  int32_t rows_left_ = 0;
  uint64_t turns_ = 0;
  std::vector<Piece> pieces_;
  std::vector<Reader> readers_;
  std::vector<Client*> prompting_;  // Scratch: the clients that have prompt rows.
};

}  // namespace shardwise::worker
