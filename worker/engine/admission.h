// Decides which sequences hold blocks: growth, admission and preemption. docs/engine.md gives the reasons.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/batch.h"
#include "worker/engine/block_pool.h"
#include "worker/engine/roster.h"

namespace shardwise::worker {

class Admission {
 public:
  Admission(int32_t block_count, int32_t step_rows, BlockPool& pool, Roster& roster);

  // Afterwards, every running sequence but the followers has blocks for all its pending rows, and each active
  // client's `prompt_rows` is up to date.
  void prepare_step(std::vector<kernels::BlockCopy>& copies);

  // Ends a sequence that is waiting or running.
  void finish(Sequence& sequence);
  // Ends all that is left of a request.
  void remove(Request& request);

  [[nodiscard]] uint64_t preemptions() const { return preemptions_; }

 private:
  void grow(std::vector<kernels::BlockCopy>& copies);
  [[nodiscard]] Client* next_client() const;
  bool admit_next(Client& client, std::vector<kernels::BlockCopy>& copies);

  [[nodiscard]] Sequence& victim_of_growth() const;
  [[nodiscard]] Sequence* victim_of_admission(double newcomer_share) const;
  void preempt(Sequence& sequence);
  void release(Sequence& sequence);

  void tally();
  void tally(Client& client, const Sequence& sequence);
  [[nodiscard]] double share_of(const Usage& usage) const;

  int32_t block_count_;
  int32_t step_rows_;
  int32_t seat_count_;
  BlockPool& pool_;
  Roster& roster_;
  int64_t claimed_blocks_ = 0;  // What the running sequences will soon allocate.
  uint64_t preemptions_ = 0;
  std::vector<Sequence*> growing_;  // Scratch.
};

}  // namespace shardwise::worker
