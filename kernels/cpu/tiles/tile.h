// The innermost product: a few rows times a few panels, summed in registers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/cpu/panel.h"

namespace shardwise::kernels::cpu {

inline constexpr int32_t kTileRows = 6;
inline constexpr int32_t kTilePanels = 4;
inline constexpr int32_t kTileColumns = kTilePanels * kPanelColumns;

inline constexpr size_t kOneSegment[] = {0};

struct Tile {
  int32_t rows = 0;
  int32_t panel_count = 0;
  int32_t lines = 0;

  const std::byte* input = nullptr;  // [rows][depth]
  size_t input_stride = 0;           // Bytes.

  // A panel may lie in pieces, as cached values do: each `segment_lines` long, at these offsets from it.
  const std::byte* panels[kTilePanels] = {};
  const size_t* segment_offsets = kOneSegment;
  int32_t segment_lines = INT32_MAX;

  float* sums = nullptr;   // [rows][panel_count * kPanelColumns]
  size_t sums_stride = 0;  // Floats.
  bool accumulate = false;

  // Memory to fetch into the L2 cache meanwhile, moving on by `prefetch_step` bytes, at most two lines, with
  // each line.
  const std::byte* prefetch = nullptr;
  size_t prefetch_step = 0;
  // Or, for scattered memory: with each line that is read, fetch the same line of its segment's twin, which
  // lies at this offset from the panel. Fetches must be paced like this, because a burst is mostly dropped.
  const size_t* twin_offsets = nullptr;
};

using TileFunction = void (*)(const Tile&);

// One instruction set's tiles for fp32 input, by the type of the panels.
struct FloatTiles {
  TileFunction f32;
  TileFunction f16;
  TileFunction bf16;
};

extern const FloatTiles kPortableTiles;
extern const FloatTiles kAvx2Tiles;
extern const FloatTiles kAvx512Tiles;

// bf16 input times bf16 panels.
extern const TileFunction kAvx512Bf16Tile;

}  // namespace shardwise::kernels::cpu
