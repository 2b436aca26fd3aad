// A weight matrix laid out as panels.
#pragma once

#include "kernels/cpu/tiles/tile.h"
#include "kernels/shard.h"
#include "kernels/team.h"

namespace shardwise::kernels::cpu {

// The panels come in strips as wide as a tile. In a gated matrix the first half of each strip is gates and
// the second half is their ups, so that a finished tile holds both factors of its outputs.
class PackedMatrix {
 public:
  static size_t bytes_for(const Matrix& matrix) { return PackedMatrix(matrix, nullptr).bytes(); }

  // `memory` is zeroed, aligned to a line, and bytes_for(matrix) long.
  PackedMatrix(const Matrix& matrix, std::byte* memory);
  void pack(const Matrix& matrix, Team::Member& member);

  [[nodiscard]] DType type() const { return type_; }
  [[nodiscard]] bool gated() const { return gated_; }
  [[nodiscard]] int32_t outputs() const { return outputs_; }
  [[nodiscard]] int32_t lines() const { return lines_for_depth(type_, inputs_); }
  [[nodiscard]] int32_t outputs_per_strip() const { return gated_ ? kTileColumns / 2 : kTileColumns; }
  [[nodiscard]] int32_t strips() const { return divide_up(outputs_, outputs_per_strip()); }
  [[nodiscard]] int32_t panels() const {
    return gated_ ? strips() * kTilePanels : divide_up(outputs_, kPanelColumns);
  }
  // An odd number of lines, so that the panels of a tile fall in different cache sets.
  [[nodiscard]] size_t panel_bytes() const { return (lines() | 1) * kLineBytes; }
  [[nodiscard]] size_t bytes() const { return panels() * panel_bytes(); }
  [[nodiscard]] const std::byte* panel(int32_t index) const { return memory_ + index * panel_bytes(); }

  // Adds one output's weights, scaled, to `row`. This lets a tied embedding and head share their memory.
  void add_weights_of(int32_t output, float scale, float* row) const;

 private:
  std::byte* memory_;
  DType type_;
  bool gated_;
  int32_t outputs_;
  int32_t inputs_;
};

}  // namespace shardwise::kernels::cpu
