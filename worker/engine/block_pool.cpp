#include "worker/engine/block_pool.h"

#include <stdexcept>

namespace shardwise::worker {

BlockId BlockPool::allocate() {
  const BlockId block = take_unreferenced();
  blocks_[block].references = 1;
  return block;
}

// The operating system commits a block's memory when it is first written, so used blocks go before fresh
// ones.
BlockId BlockPool::take_unreferenced() {
  if (!free_.empty()) {
    const BlockId block = free_.back();
    free_.pop_back();
    return block;
  }
  if (std::ssize(blocks_) < block_count_ && (std::ssize(blocks_) < retained_blocks_ || evictable_.empty())) {
    blocks_.emplace_back();
    return static_cast<BlockId>(blocks_.size() - 1);
  }
  if (evictable_.empty()) throw std::logic_error("the engine allocated a KV block when none was available");
  const BlockId block = evictable_.front();
  evictable_.pop_front();
  cache_.erase(block);
  return block;
}

void BlockPool::retain(BlockId block) {
  if (blocks_[block].references++ == 0) evictable_.erase(blocks_[block].place);
}

void BlockPool::release(BlockId block) {
  if (--blocks_[block].references > 0) return;
  if (cache_.prefix_of(block)) {
    blocks_[block].place = evictable_.insert(evictable_.end(), block);
  } else {
    free_.push_back(block);
  }
}

int32_t BlockPool::in_use() const {
  return static_cast<int32_t>(blocks_.size() - free_.size() - evictable_.size());
}

}  // namespace shardwise::worker
