// Hands out the KV cache's blocks, and counts the references to each.
#pragma once

#include <cstdint>
#include <list>
#include <vector>

#include "worker/engine/prefix_cache.h"

namespace shardwise::worker {

constexpr int32_t blocks_for(int32_t tokens) {
  return (tokens + kernels::kBlockTokens - 1) / kernels::kBlockTokens;
}

class BlockPool {
 public:
  // See EngineLimits.
  explicit BlockPool(int32_t block_count, int32_t retained_blocks = INT32_MAX)
      : block_count_(block_count), retained_blocks_(retained_blocks) {}

  // Returns a block with one reference. One must be available.
  BlockId allocate();
  void retain(BlockId block);
  // A cached block keeps its contents after its last release, until allocate() has no other to give.
  void release(BlockId block);

  [[nodiscard]] bool is_held(BlockId block) const { return blocks_[block].references > 0; }
  [[nodiscard]] bool is_shared(BlockId block) const { return blocks_[block].references > 1; }
  [[nodiscard]] int32_t in_use() const;
  [[nodiscard]] int32_t available() const { return block_count_ - in_use(); }

  // Only a block that has a reference may be inserted or erased.
  PrefixCache& cache() { return cache_; }

 private:
  struct Block {
    int32_t references = 0;
    std::list<BlockId>::iterator place;  // In evictable_, while the block is cached and has no reference.
  };

  BlockId take_unreferenced();

  int32_t block_count_;
  int32_t retained_blocks_;
  std::vector<Block> blocks_;     // Those that have ever been handed out.
  std::vector<BlockId> free_;     // Unreferenced and not cached.
  std::list<BlockId> evictable_;  // Unreferenced and cached, least recently used first.
  PrefixCache cache_;
};

}  // namespace shardwise::worker
