// Launches the two kinds of paged attention. Pointers are to device memory.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/cuda/layout/gpu_layout.h"
#include "kernels/step_layout.h"

namespace shardwise::kernels::cuda {

inline constexpr int32_t kFlashQueries = 64;
inline constexpr int32_t kLargestFlashHead = 128;  // A larger head's fragments would not fit the registers.

// Scores are kept in base 2, whose power is one instruction.
inline constexpr float kBinaryFactor = 1.44269504F;

// One query's view of a DistanceBias.
struct QueryBias {
  const float* centre = nullptr;  // Null for no bias.
  int32_t position = 0;

  [[nodiscard]] constexpr float at(int32_t key, int32_t reach) const {
    const int32_t distance = key - position;
    return centre[distance < -reach ? -reach : distance > reach ? reach : distance] * kBinaryFactor;
  }
};

struct AttentionArguments {
  const AttentionItem* items;  // One without queries is padding.
  int32_t item_count;
  const int32_t* block_tables;
  DeviceCache cache;
  int32_t layer;
  float scale;
  int32_t window;
  const float* bias_table;  // May be null.
  int32_t bias_reach;
  RowsView projections;
  RowsView output;
  float* partials;

  [[nodiscard]] constexpr const float* query(const AttentionItem& item, int32_t index) const {
    return projections.floats(item.row_of(index)) + item.head_of(index) * cache.head_size;
  }
  [[nodiscard]] constexpr std::byte* result(const AttentionItem& item, int32_t index, int32_t element) const {
    return output.at(item.row_of(index), item.head_of(index) * cache.head_size + element);
  }
  [[nodiscard]] constexpr const std::byte* key(const AttentionItem& item, int32_t position) const {
    return cache.key(block_tables[item.sequence.first_block + position / kBlockTokens], layer, item.kv_head,
                     position);
  }
  [[nodiscard]] constexpr float binary_scale() const { return scale * kBinaryFactor; }
  [[nodiscard]] constexpr QueryBias bias(const AttentionItem& item, int32_t index) const {
    if (bias_table == nullptr) return {};
    return {bias_table + item.head_of(index) * (2 * bias_reach + 1) + bias_reach, item.position_of(index)};
  }
};

// For prompts, on tensor cores: items of up to kFlashQueries, with the cache and the output of one 16-bit
// type.
void launch_flash_attention(const AttentionArguments& arguments, cudaStream_t stream);

// For single tokens, and for all where the other cannot run: items of up to kSplitQueries. Their keys are
// split so as to give about `wanted_blocks` thread blocks.
void launch_split_attention(const AttentionArguments& arguments, int32_t wanted_blocks, cudaStream_t stream);

}  // namespace shardwise::kernels::cuda
