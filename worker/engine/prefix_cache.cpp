#include "worker/engine/prefix_cache.h"

#include <algorithm>
#include <utility>

#include "kernels/noise.h"

namespace shardwise::worker {

PrefixCache::Key::Key(PrefixId parent_prefix, BlockTokens block_tokens) : parent(parent_prefix) {
  std::ranges::copy(block_tokens, tokens.begin());
}

size_t PrefixCache::KeyHash::operator()(const Key& key) const {
  uint64_t hash = key.parent;
  for (const int32_t token : key.tokens) hash = kernels::random_bits(hash, token);
  return hash;
}

std::optional<BlockId> PrefixCache::find(PrefixId parent, BlockTokens tokens) const {
  const auto found = blocks_.find(Key(parent, tokens));
  if (found == blocks_.end()) return std::nullopt;
  return found->second;
}

std::optional<PrefixId> PrefixCache::prefix_of(BlockId block) const {
  if (block >= std::ssize(entries_) || entries_[block].key == nullptr) return std::nullopt;
  return entries_[block].prefix;
}

void PrefixCache::insert(PrefixId parent, BlockTokens tokens, BlockId block) {
  if (block >= std::ssize(entries_)) entries_.resize(block + 1);
  const auto inserted = blocks_.emplace(Key(parent, tokens), block).first;
  entries_[block] = {.key = &inserted->first, .prefix = ++last_prefix_};
}

void PrefixCache::erase(BlockId block) {
  if (prefix_of(block)) blocks_.erase(blocks_.find(*std::exchange(entries_[block].key, nullptr)));
}

}  // namespace shardwise::worker
