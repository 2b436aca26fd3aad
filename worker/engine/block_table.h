// The KV blocks of one sequence or source. It holds a reference to each.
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
  // Only blocks whose contents follow from `tokens` alone may use the prefix cache.
  BlockTable(BlockPool& pool, bool uses_cache) : pool_(&pool), uses_cache_(uses_cache) {}
  // A fork: the two share every block, until reserve() gives one of them its own copy of the tail.
  BlockTable(const BlockTable& other) : pool_(other.pool_) { *this = other; }
  BlockTable& operator=(const BlockTable& other);
  BlockTable(BlockTable&& other) noexcept = default;
  BlockTable& operator=(BlockTable&&) = delete;
  ~BlockTable() { keep_blocks(0); }

  [[nodiscard]] std::span<const BlockId> blocks() const { return blocks_; }
  [[nodiscard]] int32_t size() const { return static_cast<int32_t>(blocks_.size()); }
  // The positions whose K and V are stored, or will be by the batch that is being planned.
  [[nodiscard]] int32_t filled() const { return filled_; }

  // Adds the blocks of the first `length` positions to the batch's tables, and says where they start.
  int32_t list_in(kernels::Batch& batch, int32_t length) const;

  // Releases all but the first `count`.
  void keep_blocks(int32_t count);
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

  BlockPool* pool_;
  std::vector<BlockId> blocks_;
  int32_t filled_ = 0;
  int32_t cached_blocks_ = 0;  // How many blocks, from the first, have been found in the cache or put there.
  bool uses_cache_ = false;
};

}  // namespace shardwise::worker
