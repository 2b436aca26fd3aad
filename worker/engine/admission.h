// Decides which bundles hold blocks: growth, admission and preemption. docs/engine.md gives the reasons.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/batch.h"
#include "worker/engine/block_pool.h"
#include "worker/engine/roster.h"

namespace shardwise::worker {

class Admission {
 public:
  // `copies` are those of the batch that is being planned.
  Admission(const EngineLimits& limits, BlockPool& pool, Roster& roster,
            std::vector<kernels::BlockCopy>& copies);

  // Afterwards, every running sequence that has a table has blocks for all its pending rows, and each active
  // client's tally is up to date.
  void prepare_step();

  // Ends a bundle that is waiting or running.
  void finish(Bundle& bundle);
  // Ends all that is left of a request.
  void remove(Request& request);

  [[nodiscard]] uint64_t preemptions() const { return preemptions_; }

 private:
  void grow();
  [[nodiscard]] Client* next_client() const;
  bool admit_next(Client& client);

  [[nodiscard]] Bundle& victim_of_growth() const;
  [[nodiscard]] Bundle* victim_of_admission(double newcomer_share) const;
  void preempt(Bundle& bundle);
  void release(Bundle& bundle);

  void tally();
  void tally(Client& client, const Bundle& bundle, bool counts_source);
  [[nodiscard]] double share_of(const Usage& usage) const;

  int32_t block_count_;
  int32_t step_rows_;
  int32_t seat_count_;
  BlockPool& pool_;
  Roster& roster_;
  std::vector<kernels::BlockCopy>& copies_;
  int64_t claimed_blocks_ = 0;  // What the running bundles will soon allocate.
  uint64_t preemptions_ = 0;
  std::vector<Bundle*> growing_;  // Scratch.
};

}  // namespace shardwise::worker
