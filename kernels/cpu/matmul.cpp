#include "kernels/cpu/matmul.h"

#include <algorithm>

namespace shardwise::kernels::cpu {
namespace {

// Every row tile passes over a slab, a strip's panels to this depth, so a slab must stay in L2 beside the
// next.
constexpr int32_t kSlabLines = 1024;
// Bounds the sums that wait between the slabs of a strip.
constexpr int32_t kMostRowsInItem = 96 * kTileRows;
// With fewer items than this for each thread, the last one leaves the others idle for too long.
constexpr int32_t kItemsPerThread = 8;

// Widening 16-bit weights competes with the multiplications. With so many row tiles in an item, it pays to
// widen each slab once, into fp32 scratch. The sums are the same either way.
constexpr int32_t kLeastTilesToWiden = 24;

// An item of work is one strip times one part of the rows.
class Multiplier {
 public:
  Multiplier(const Matmul& matmul, const InstructionSet& instructions, int32_t threads)
      : matmul_(matmul),
        matrix_(*matmul.matrix),
        vectors_(*instructions.vectors),
        row_tiles_(divide_up(matmul.rows, kTileRows)) {
    const int32_t for_balance = threads == 1 ? 1 : divide_up(threads * kItemsPerThread, matrix_.strips());
    row_parts_ = std::max(divide_up(matmul.rows, kMostRowsInItem), std::min(for_balance, row_tiles_ / 4));
    widens_ = matmul.input.type != matrix_.type() && row_tiles_ / row_parts_ >= kLeastTilesToWiden;
    slabs_ = row_tiles_ < kTilePanels ? 1 : divide_up(matrix_.lines(), widens_ ? kSlabLines / 2 : kSlabLines);
    multiply_tile_ = instructions.tile(matmul.input.type, widens_ ? DType::kF32 : matrix_.type());
  }

  [[nodiscard]] int32_t items() const { return matrix_.strips() * row_parts_; }

  void run(int32_t item) const {
    alignas(kLineBytes) float sums[kMostRowsInItem * kTileColumns];
    alignas(kLineBytes) float widened[kTilePanels][(kSlabLines + 1) * kPanelColumns];
    const int32_t strip = item / row_parts_;
    const Range row_tiles = Range{0, row_tiles_}.part(item % row_parts_, row_parts_);
    const int32_t first_panel = strip * kTilePanels;
    Tile tile{.panel_count = std::min(kTilePanels, matrix_.panels() - first_panel),
              .input_stride = matmul_.input.stride,
              .sums_stride = kTileColumns};
    for (int32_t slab = 0; slab < slabs_; ++slab) {
      const Range lines = lines_of(slab);
      tile.lines = lines.size() * (widens_ ? 2 : 1);
      tile.accumulate = slab > 0;
      for (int32_t panel = 0; panel < tile.panel_count; ++panel) {
        tile.panels[panel] = matrix_.panel(first_panel + panel) + lines.begin * kLineBytes;
        if (!widens_) continue;
        vectors_.widen_panel(matrix_.type(), tile.panels[panel], lines.size(), widened[panel]);
        tile.panels[panel] = reinterpret_cast<const std::byte*>(widened[panel]);
      }
      for (int32_t row_tile = row_tiles.begin; row_tile < row_tiles.end; ++row_tile) {
        const Range rows = Range{0, matmul_.rows}.part(row_tile, row_tiles_);
        tile.rows = rows.size();
        tile.input = matmul_.input.at(rows.begin, lines.begin * depth_per_line(matrix_.type()));
        tile.sums = sums + (slabs_ == 1 ? 0 : (row_tile - row_tiles.begin) * kTileRows * kTileColumns);
        aim_prefetch(tile, strip, slab, row_tile);
        multiply_tile_(tile);
        if (slab + 1 == slabs_) finish(tile.sums, rows, strip);
      }
    }
  }

 private:
  [[nodiscard]] Range lines_of(int32_t slab) const { return Range{0, matrix_.lines()}.part(slab, slabs_); }

  // The row tiles share out the fetching of the next slab, so that memory streams steadily behind the
  // arithmetic. A single row tile is bound by memory anyway, and the hardware's prefetcher serves it best.
  void aim_prefetch(Tile& tile, int32_t strip, int32_t slab, int32_t row_tile) const {
    const bool last_slab = slab + 1 == slabs_;
    const int32_t first_panel = (strip + (last_slab ? 1 : 0)) * kTilePanels;
    // A whole strip is one run of memory, and a shallower slab is one for each panel.
    const int32_t runs = slabs_ == 1 ? 1 : kTilePanels;
    const int32_t tiles_per_run = row_tiles_ / runs;
    const int32_t run = row_tile / tiles_per_run;
    const bool fetches = row_tiles_ > 1 && run < runs && first_panel + run < matrix_.panels();
    tile.prefetch_step =
        fetches ? divide_up(kLineBytes * kTilePanels / runs / (widens_ ? 2 : 1), tiles_per_run) : 0;
    tile.prefetch = !fetches ? nullptr
                             : matrix_.panel(first_panel + run) +
                                   (last_slab ? 0 : lines_of(slab + 1).begin) * kLineBytes +
                                   row_tile % tiles_per_run * tile.lines * tile.prefetch_step;
  }

  void finish(const float* sums, Range rows, int32_t strip) const {
    const int32_t first = strip * matrix_.outputs_per_strip();
    const float* const bias = matmul_.bias != nullptr ? matmul_.bias + first : nullptr;
    vectors_.finish_tile({.sums = sums,
                          .rows = rows.size(),
                          .width = std::min(matrix_.outputs_per_strip(), matrix_.outputs() - first),
                          .gated = matrix_.gated(),
                          .bias = bias,
                          .up_bias = bias != nullptr && matrix_.gated() ? bias + matrix_.outputs() : nullptr,
                          .activation = matmul_.activation,
                          .output = matmul_.output.at(rows.begin, first),
                          .output_stride = matmul_.output.stride,
                          .output_type = matmul_.output.type});
  }

  const Matmul& matmul_;
  const PackedMatrix& matrix_;
  const VectorKernels& vectors_;
  int32_t row_tiles_;
  int32_t row_parts_;
  bool widens_;
  int32_t slabs_;
  TileFunction multiply_tile_;
};

}  // namespace

void multiply(const Matmul& matmul, const InstructionSet& instructions, Team::Member& member) {
  if (matmul.rows == 0) return;
  const Multiplier multiplier(matmul, instructions, member.team_size());
  member.share(multiplier.items(), [&](int32_t item) { multiplier.run(item); });
}

}  // namespace shardwise::kernels::cpu
