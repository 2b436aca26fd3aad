// Finds full KV blocks by the tokens that they and all the blocks before them hold.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "kernels/batch.h"

namespace shardwise::worker {

using BlockId = int32_t;
using BlockTokens = std::span<const int32_t, kernels::kBlockTokens>;

// Names the tokens from position 0 to the end of a cached block. Unlike a BlockId it is never reused, so an
// entry that outlives its parent can only become unreachable, never wrong.
using PrefixId = uint64_t;
inline constexpr PrefixId kEmptyPrefix = 0;

class PrefixCache {
 public:
  [[nodiscard]] std::optional<BlockId> find(PrefixId parent, BlockTokens tokens) const;
  // The prefix that ends with this block, if the block is cached.
  [[nodiscard]] std::optional<PrefixId> prefix_of(BlockId block) const;

  // Neither the block nor another with this parent and these tokens may be cached already.
  void insert(PrefixId parent, BlockTokens tokens, BlockId block);
  // Ignores a block that is not cached.
  void erase(BlockId block);

 private:
  struct Key {
    Key(PrefixId parent_prefix, BlockTokens block_tokens);
    bool operator==(const Key&) const = default;

    PrefixId parent;
    std::array<int32_t, kernels::kBlockTokens> tokens{};
  };
  struct KeyHash {
    size_t operator()(const Key& key) const;
  };
  struct Entry {
    const Key* key = nullptr;  // Points into blocks_; null if the block is not cached.
    PrefixId prefix = kEmptyPrefix;
  };

  std::unordered_map<Key, BlockId, KeyHash> blocks_;
  std::vector<Entry> entries_;  // [block]
  PrefixId last_prefix_ = kEmptyPrefix;
};

}  // namespace shardwise::worker
