// The KV blocks of one sequence. It holds a reference to each.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/batch.h"
#include "worker/engine/block_pool.h"

namespace shardwise::worker {

// Wherever a method takes `tokens`, they are the sequence's, from position 0.
class BlockTable {
 public:
  explicit BlockTable(BlockPool& pool) : pool_(pool) {}
  // A fork: the two share every block, until reserve() gives one of them its own copy of the tail.
  BlockTable(const BlockTable& other);
  BlockTable& operator=(const BlockTable&) = delete;
  ~BlockTable();

  [[nodiscard]] std::span<const BlockId> blocks() const { return blocks_; }
  [[nodiscard]] int32_t size() const { return static_cast<int32_t>(blocks_.size()); }
  // The positions whose K and V are stored, or will be by the batch that is being planned.
  [[nodiscard]] int32_t filled() const { return filled_; }

  // How many blocks reserve() would allocate.
  [[nodiscard]] int32_t blocks_needed(int32_t length) const;
  // Makes positions [filled(), length) writable.
  void reserve(int32_t length, std::vector<kernels::BlockCopy>& copies);

  // Takes from the prefix cache what it has of the first `skippable` positions.
  void reuse_cached(std::span<const int32_t> tokens, int32_t skippable);
  // Records that the batch being planned writes the next `rows` positions. The blocks that they complete
  // enter the prefix cache at once, since later sequences of the same batch may read them. A block that has a
  // twin there is traded for it and freed, so nothing may be allocated between this call and the batch's run.
  void fill(std::span<const int32_t> tokens, int32_t rows);
  // Takes every block out of the prefix cache, and caches no more.
  void distrust();

 private:
  [[nodiscard]] bool shares_tail() const;
  void take_block(int32_t index, BlockId block);

  BlockPool& pool_;
  std::vector<BlockId> blocks_;
  int32_t filled_ = 0;
  int32_t cached_blocks_ = 0;  // How many blocks, from the first, have been found in the cache or put there.
  bool trusted_ = true;
};

}  // namespace shardwise::worker
