#include "worker/engine/block_table.h"

#include <algorithm>
#include <utility>

namespace shardwise::worker {

using kernels::kBlockTokens;

// Related tables differ only near their ends, so few references change.
BlockTable& BlockTable::operator=(const BlockTable& other) {
  if (this == &other) return *this;
  const auto theirs = std::ranges::mismatch(blocks_, other.blocks_).in2;
  std::for_each(theirs, other.blocks_.end(), [this](BlockId block) { pool_->retain(block); });
  keep_blocks(static_cast<int32_t>(theirs - other.blocks_.begin()));
  blocks_.insert(blocks_.end(), theirs, other.blocks_.end());
  filled_ = other.filled_;
  cached_blocks_ = other.cached_blocks_;
  uses_cache_ = other.uses_cache_;
  return *this;
}

int32_t BlockTable::list_in(kernels::Batch& batch, int32_t length) const {
  const auto first_block = static_cast<int32_t>(batch.block_tables.size());
  batch.block_tables.insert(batch.block_tables.end(), blocks_.begin(), blocks_.begin() + blocks_for(length));
  return first_block;
}

// Last block first, so that the pool evicts a prefix from its end.
void BlockTable::keep_blocks(int32_t count) {
  for (; size() > count; blocks_.pop_back()) pool_->release(blocks_.back());
  filled_ = std::min(filled_, count * kBlockTokens);
  cached_blocks_ = std::min(cached_blocks_, count);
}

bool BlockTable::shares_tail() const {
  return filled_ % kBlockTokens != 0 && pool_->is_shared(blocks_[filled_ / kBlockTokens]);
}

int32_t BlockTable::blocks_needed(int32_t length) const {
  return blocks_for(length) - size() + (shares_tail() ? 1 : 0);
}

void BlockTable::reserve(int32_t length, std::vector<kernels::BlockCopy>& copies) {
  if (shares_tail()) {
    BlockId& tail = blocks_[filled_ / kBlockTokens];
    copies.push_back({.source = tail, .destination = pool_->allocate(), .slots = filled_ % kBlockTokens});
    pool_->release(std::exchange(tail, copies.back().destination));
  }
  while (size() < blocks_for(length)) blocks_.push_back(pool_->allocate());
}

void BlockTable::fill(std::span<const int32_t> tokens, int32_t rows) {
  filled_ += rows;
  reuse_cached(tokens, filled_);
}

void BlockTable::distrust() {
  for (const BlockId block : blocks_) pool_->cache().erase(block);
  uses_cache_ = false;
}

// On its way it caches the filled blocks that the cache lacks.
void BlockTable::reuse_cached(std::span<const int32_t> tokens, int32_t skippable) {
  PrefixCache& cache = pool_->cache();
  for (; uses_cache_ && cached_blocks_ < skippable / kBlockTokens; ++cached_blocks_) {
    const int32_t index = cached_blocks_;
    const std::optional<PrefixId> parent = index == 0 ? kEmptyPrefix : cache.prefix_of(blocks_[index - 1]);
    if (!parent) return;  // Another table has distrusted it.

    const int32_t start = index * kBlockTokens;
    const BlockTokens contents = tokens.subspan(start).first<kBlockTokens>();
    if (const std::optional<BlockId> twin = cache.find(*parent, contents)) {
      take_block(index, *twin);
      filled_ = std::max(filled_, start + kBlockTokens);
    } else {
      if (filled_ < start + kBlockTokens) return;
      cache.insert(*parent, contents, blocks_[index]);
    }
  }
}

void BlockTable::take_block(int32_t index, BlockId block) {
  pool_->retain(block);
  if (index == size()) {
    blocks_.push_back(block);
  } else {
    pool_->release(std::exchange(blocks_[index], block));
  }
}

}  // namespace shardwise::worker
