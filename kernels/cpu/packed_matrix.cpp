#include "kernels/cpu/packed_matrix.h"

#include <algorithm>
#include <cstring>

namespace shardwise::kernels::cpu {
namespace {

// Depth packed at a time: a cache line or two of each source row, and a piece of panel that stays in L1.
constexpr int32_t kPackDepth = 32;

// Calls copy(source, destination) for each run of kDepthStep elements, reading along the source's dense axis.
template <DType kType, int32_t kDepthStep, typename Copy>
void for_each_element(const MatrixView view, std::byte* panel, int32_t first_column, const Copy& copy) {
  const auto copy_at = [&](int32_t column, int32_t depth) {
    copy(view.data + column * view.output_stride + depth * view.input_stride,
         panel + offset_in_panel(kType, depth, first_column + column));
  };
  if (view.output_stride < view.input_stride) {
    for (int32_t depth = 0; depth < view.inputs; depth += kDepthStep) {
      for (int32_t column = 0; column < view.outputs; ++column) copy_at(column, depth);
    }
    return;
  }
  for (int32_t first = 0; first < view.inputs; first += kPackDepth) {
    const int32_t end = std::min(first + kPackDepth, view.inputs);
    for (int32_t column = 0; column < view.outputs; ++column) {
      for (int32_t depth = first; depth < end; depth += kDepthStep) copy_at(column, depth);
    }
  }
}

template <size_t kBytes>
constexpr auto kCopyBytes = [](const std::byte* from, std::byte* to) { std::memcpy(to, from, kBytes); };

template <DType kType>
void pack_columns_as(const MatrixView& view, std::byte* panel, int32_t first_column) {
  if (view.type != kType) {
    for_each_element<kType, 1>(view, panel, first_column, [&](const std::byte* from, std::byte* to) {
      store_element(kType, load_element(view.type, from), to);
    });
  } else if (kType == DType::kBF16 && view.input_stride == size_of(kType) && view.inputs % 2 == 0) {
    for_each_element<kType, 2>(view, panel, first_column, kCopyBytes<4>);
  } else {
    for_each_element<kType, 1>(view, panel, first_column, kCopyBytes<size_of(kType)>);
  }
}

// Packs those of the outputs `wanted` that `part` holds, given that its own are numbered from `first_output`.
void pack_columns(const MatrixView& part, int32_t first_output, Range wanted, DType type, std::byte* panel) {
  const Range held{std::max(wanted.begin - first_output, 0),
                   std::min(wanted.end - first_output, part.outputs)};
  if (held.size() <= 0) return;
  const auto pack = type == DType::kF32   ? pack_columns_as<DType::kF32>
                    : type == DType::kF16 ? pack_columns_as<DType::kF16>
                                          : pack_columns_as<DType::kBF16>;
  pack(part.slice(held, {0, part.inputs}), panel, first_output + held.begin - wanted.begin);
}

}  // namespace

PackedMatrix::PackedMatrix(const Matrix& matrix, std::byte* memory)
    : memory_(memory),
      type_(matrix.type),
      gated_(matrix.gated),
      outputs_(matrix.outputs()),
      inputs_(matrix.inputs()) {}

void PackedMatrix::pack(const Matrix& matrix, Team::Member& member) {
  member.share(panels(), [&](int32_t index) {
    std::byte* const panel = memory_ + index * panel_bytes();
    const int32_t column = index % kTilePanels * kPanelColumns;
    const int32_t first = index / kTilePanels * outputs_per_strip() + column % outputs_per_strip();
    const Range wanted{first, first + kPanelColumns};
    if (gated_) return pack_columns(matrix.parts[column / outputs_per_strip()], 0, wanted, type_, panel);
    int32_t first_output = 0;
    for (const MatrixView& part : matrix.parts) {
      pack_columns(part, first_output, wanted, type_, panel);
      first_output += part.outputs;
    }
  });
}

void PackedMatrix::add_weights_of(int32_t output, float scale, float* row) const {
  const std::byte* const source = panel(output / kPanelColumns);
  for (int32_t depth = 0; depth < inputs_; ++depth) {
    row[depth] += scale * load_element(type_, source + offset_in_panel(type_, depth, output % kPanelColumns));
  }
}

}  // namespace shardwise::kernels::cpu
