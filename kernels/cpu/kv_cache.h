// The paged cache of keys and values, laid out as panels so that attention runs on the matmul's tiles.
#pragma once

#include "kernels/batch.h"
#include "kernels/cpu/pages.h"
#include "kernels/cpu/panel.h"
#include "kernels/shard.h"

namespace shardwise::kernels::cpu {

static_assert(kBlockTokens == kPanelColumns, "the keys of a block are one panel");

// [block][layer][KV head][keys, values]. The keys are a panel whose columns are the tokens. The values are a
// panel for each 16 elements of the head, whose depth is the tokens.
class KvCache {
 public:
  explicit KvCache(const AttentionShape& shape);
  void allocate(int32_t blocks) { memory_ = Pages(blocks * block_bytes_); }

  [[nodiscard]] DType type() const { return type_; }
  [[nodiscard]] int32_t key_lines() const { return lines_for_depth(type_, head_size_); }
  [[nodiscard]] int32_t value_panels() const { return divide_up(head_size_, kPanelColumns); }
  [[nodiscard]] int32_t value_lines() const { return lines_for_depth(type_, kBlockTokens); }
  [[nodiscard]] size_t head_bytes() const {
    return (key_lines() + value_panels() * value_lines()) * kLineBytes;
  }
  [[nodiscard]] size_t block_bytes() const { return block_bytes_; }

  [[nodiscard]] std::byte* block(int32_t index) const { return memory_.data() + index * block_bytes_; }
  // Offsets within a block.
  [[nodiscard]] size_t keys(int32_t layer, int32_t head) const {
    return (layer * kv_heads_ + head) * head_bytes();
  }
  [[nodiscard]] size_t values(int32_t layer, int32_t head, int32_t panel) const {
    return keys(layer, head) + (key_lines() + panel * value_lines()) * kLineBytes;
  }

  struct Slot {
    int32_t block = 0;
    int32_t index = 0;
    int32_t layer = 0;
    int32_t head = 0;
    bool ends_sequence = false;
  };

  // `key` and `value` are [head size], already of the cache's type.
  void store(const Slot& slot, const std::byte* key, const std::byte* value) const;

 private:
  template <DType kType>
  void store_as(const Slot& slot, const std::byte* key, const std::byte* value) const;

  DType type_;
  int32_t kv_heads_;
  int32_t head_size_;
  size_t block_bytes_;
  Pages memory_;
};

}  // namespace shardwise::kernels::cpu
