// The loop of every tile, written once over an instruction set's few primitives.
//
// Each file that includes this is compiled with its own flags. So it must call no inline function with
// outside linkage: the linker could hand that copy to a CPU that cannot run it.
#pragma once

#include <cstring>

#include "kernels/cpu/tiles/tile.h"

namespace shardwise::kernels::cpu {

// How a line of kType panels meets fp32 input: widened exactly, then one multiply-add per depth.
template <typename Isa, DType kType>
struct WidenedProduct : Isa {
  static constexpr int kStepsPerLine = depth_per_line(kType);

  static auto weights(const std::byte* line, int step, int column) {
    if constexpr (kType == DType::kF32) {
      return Isa::load(reinterpret_cast<const float*>(line) + column);
    } else if constexpr (kType == DType::kF16) {
      return Isa::widen_f16(line + step * (kLineBytes / 2) + column * 2);
    } else {
      return step == 0 ? Isa::widen_even_bf16(line + column * 4) : Isa::widen_odd_bf16(line + column * 4);
    }
  }
};

// `Product` gives Vector, kLanes, kRegisters, kStepsPerLine, load, store, weights, broadcast and
// multiply_add. A step takes four bytes of each input row.
template <typename Product, int kRows, int kPanels, bool kFetchesTwins>
[[gnu::noinline]] void multiply_in_registers(const Tile& tile, int first_panel) {
  constexpr int kPerPanel = kPanelColumns / Product::kLanes;
  constexpr int kVectors = kPanels * kPerPanel;
  float* const stored = tile.sums + first_panel * kPanelColumns;
  const size_t sums_stride = tile.sums_stride;
  const size_t input_stride = tile.input_stride;
  const size_t prefetch_step = tile.prefetch_step;

  typename Product::Vector sums[kRows][kVectors];
#pragma GCC unroll 64
  for (int index = 0; index < kRows * kVectors; ++index) {
    const int row = index / kVectors, vector = index % kVectors;
    sums[row][vector] = tile.accumulate ? Product::load(stored + row * sums_stride + vector * Product::kLanes)
                                        : typename Product::Vector{};
  }

  const std::byte* panels[kPanels];
#pragma GCC unroll 4
  for (int panel = 0; panel < kPanels; ++panel) panels[panel] = tile.panels[first_panel + panel];
  const std::byte* input = tile.input;
  const std::byte* prefetch = tile.prefetch != nullptr ? tile.prefetch : tile.input;
  const size_t* segment = tile.segment_offsets;
  for (int lines_left = tile.lines; lines_left > 0; lines_left -= tile.segment_lines, ++segment) {
    const size_t end =
        *segment + (lines_left < tile.segment_lines ? lines_left : tile.segment_lines) * kLineBytes;
    const size_t to_twin = kFetchesTwins ? tile.twin_offsets[segment - tile.segment_offsets] - *segment : 0;
    for (size_t line = *segment; line != end; line += kLineBytes) {
      if constexpr (kFetchesTwins) {
#pragma GCC unroll 4
        for (const std::byte* panel : panels) __builtin_prefetch(panel + (line + to_twin));
      } else {
        __builtin_prefetch(prefetch, 0, 2);
        if (prefetch_step > kLineBytes) __builtin_prefetch(prefetch + kLineBytes, 0, 2);
        prefetch += prefetch_step;
      }
#pragma GCC unroll 2
      for (int step = 0; step < Product::kStepsPerLine; ++step, input += 4) {
        typename Product::Vector weights[kVectors];
#pragma GCC unroll 16
        for (int vector = 0; vector < kVectors; ++vector) {
          weights[vector] =
              Product::weights(panels[vector / kPerPanel] + line, step, vector % kPerPanel * Product::kLanes);
        }
#pragma GCC unroll 16
        for (int row = 0; row < kRows; ++row) {
          float word;
          std::memcpy(&word, input + row * input_stride, sizeof word);
          const auto factor = Product::broadcast(word);
#pragma GCC unroll 16
          for (int vector = 0; vector < kVectors; ++vector) {
            sums[row][vector] = Product::multiply_add(factor, weights[vector], sums[row][vector]);
          }
        }
      }
    }
  }

#pragma GCC unroll 64
  for (int index = 0; index < kRows * kVectors; ++index) {
    const int row = index / kVectors, vector = index % kVectors;
    Product::store(sums[row][vector], stored + row * sums_stride + vector * Product::kLanes);
  }
}

// Takes as many panels at a time as the registers hold: the sums, a line of weights and one input.
template <typename Product, int kRows, int kPanels = kTilePanels>
void multiply_panels(const Tile& tile, int first_panel = 0) {
  constexpr int kHeldRows = kRows == 1 ? 1 : kRows + 1;  // A single row uses each weight as it is loaded.
  if constexpr (kPanels == 1 ||
                kHeldRows * kPanels * (kPanelColumns / Product::kLanes) < Product::kRegisters) {
    for (; first_panel + kPanels <= tile.panel_count; first_panel += kPanels) {
      tile.twin_offsets != nullptr ? multiply_in_registers<Product, kRows, kPanels, true>(tile, first_panel)
                                   : multiply_in_registers<Product, kRows, kPanels, false>(tile, first_panel);
    }
  }
  if constexpr (kPanels > 1) multiply_panels<Product, kRows, kPanels / 2>(tile, first_panel);
}

template <typename Product, int kRows = kTileRows>
void multiply_tile(const Tile& tile) {
  if (tile.rows == kRows) return multiply_panels<Product, kRows>(tile);
  if constexpr (kRows > 1) multiply_tile<Product, kRows - 1>(tile);
}

template <typename Isa>
inline constexpr FloatTiles kFloatTilesOf{
    .f32 = multiply_tile<WidenedProduct<Isa, DType::kF32>>,
    .f16 = multiply_tile<WidenedProduct<Isa, DType::kF16>>,
    .bf16 = multiply_tile<WidenedProduct<Isa, DType::kBF16>>,
};

}  // namespace shardwise::kernels::cpu
