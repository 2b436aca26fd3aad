#include "kernels/cpu/kv_cache.h"

#include <cstring>

namespace shardwise::kernels::cpu {

KvCache::KvCache(const AttentionShape& shape)
    : type_(shape.cache_type), kv_heads_(shape.kv_heads()), head_size_(shape.head_size) {
  // An odd number of heads to a block spreads one head's successive blocks over the cache sets.
  block_bytes_ = (shape.layers * kv_heads_ | 1) * head_bytes();
}

void KvCache::store(const Slot& slot, const std::byte* key, const std::byte* value) const {
  switch (type_) {
    case DType::kF32:
      return store_as<DType::kF32>(slot, key, value);
    case DType::kF16:
      return store_as<DType::kF16>(slot, key, value);
    case DType::kBF16:
      return store_as<DType::kBF16>(slot, key, value);
  }
}

template <DType kType>
void KvCache::store_as(const Slot& slot, const std::byte* key, const std::byte* value) const {
  constexpr size_t kBytes = size_of(kType);
  constexpr size_t kValuePanelBytes = kBlockTokens * kPanelColumns * kBytes;
  const size_t head_size = head_size_;
  const size_t token = slot.index;
  std::byte* const key_panel = block(slot.block) + keys(slot.layer, slot.head);
  std::byte* const value_panels = block(slot.block) + values(slot.layer, slot.head, 0);
  const auto value_at = [&](size_t depth, size_t element) {
    return value_panels + element / kPanelColumns * kValuePanelBytes +
           offset_in_panel(kType, depth, element % kPanelColumns);
  };
  constexpr size_t kKeyRun = kType == DType::kBF16 ? 2 : 1;
  for (size_t element = 0; element < head_size; element += kKeyRun) {
    std::memcpy(key_panel + offset_in_panel(kType, element, token), key + element * kBytes, kKeyRun * kBytes);
  }
  size_t stored = 0;
  for (; stored + kPanelColumns <= head_size; stored += kPanelColumns) {
    std::byte* __restrict__ const line = value_at(token, stored);
    for (size_t column = 0; column < kPanelColumns; ++column) {
      std::memcpy(line + offset_in_panel(kType, 0, column), value + (stored + column) * kBytes, kBytes);
    }
  }
  for (; stored < head_size; ++stored) std::memcpy(value_at(token, stored), value + stored * kBytes, kBytes);
  // Tiles take whole lines. The rest of the last one gets weight zero, which would not cancel a NaN left
  // there by the block's previous owner.
  if (slot.ends_sequence && (token + 1) % depth_per_line(kType) != 0) {
    for (size_t element = 0; element < head_size; ++element)
      std::memset(value_at(token + 1, element), 0, kBytes);
  }
}

}  // namespace shardwise::kernels::cpu
