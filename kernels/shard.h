// One rank's part of a model in the form that every backend loads, whatever file it came from.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "kernels/ops.h"

namespace shardwise::kernels {

// [outputs][inputs] elements in someone else's memory, at any alignment.
struct MatrixView {
  const std::byte* data = nullptr;
  DType type = DType::kF32;
  int32_t outputs = 0;
  int32_t inputs = 0;
  size_t output_stride = 0;  // Bytes.
  size_t input_stride = 0;

  [[nodiscard]] MatrixView slice(Range kept_outputs, Range kept_inputs) const {
    MatrixView part = *this;
    part.data += kept_outputs.begin * output_stride + kept_inputs.begin * input_stride;
    part.outputs = kept_outputs.size();
    part.inputs = kept_inputs.size();
    return part;
  }
};

struct Matrix {
  std::vector<MatrixView> parts;  // Their outputs follow one another; if gated, the gate and then up.
  bool gated = false;
  DType type = DType::kF32;  // What the backend keeps.

  [[nodiscard]] int32_t inputs() const { return parts.front().inputs; }
  [[nodiscard]] int32_t outputs() const {
    int32_t total = 0;
    for (const MatrixView& part : parts) total += part.outputs;
    return gated ? total / 2 : total;
  }
};

// Rows in memory that a backend can address: a Buffer with its offset resolved, or the backend's own scratch.
struct RowsView {
  std::byte* data = nullptr;
  size_t stride = 0;
  int32_t width = 0;
  DType type = DType::kF32;

  static constexpr RowsView of(const Buffer& buffer, std::byte* workspace) {
    return {workspace + buffer.offset, buffer.stride, buffer.width, buffer.type};
  }
  [[nodiscard]] constexpr std::byte* at(int32_t row, int32_t column = 0) const {
    return data + row * stride + column * size_of(type);
  }
  [[nodiscard]] constexpr float* floats(int32_t row) const {
    return static_cast<float*>(static_cast<void*>(at(row)));
  }
  [[nodiscard]] constexpr RowsView from(int32_t row) const { return {at(row), stride, width, type}; }
};

inline constexpr int32_t kLargestHeadSize = 256;

// The heads that a rank holds, the same in every layer. Their size is even.
struct AttentionShape {
  int32_t layers = 0;
  int32_t head_size = 0;
  std::vector<Range> groups;  // For each KV head, the query heads that read it.
  DType cache_type = DType::kF32;

  [[nodiscard]] int32_t kv_heads() const { return static_cast<int32_t>(groups.size()); }
  [[nodiscard]] int32_t query_heads() const { return groups.back().end; }
};

// Deals out the memory that holds activations. It starts as zeros, buffers never overlap and ops write only
// within a buffer's width, so a kernel may read a row's padding as zeros.
class Workspace {
 public:
  explicit Workspace(int32_t rows) : rows_(rows) {}

  Buffer add(int32_t width, DType type) {
    // An odd number of cache lines keeps the rows of a tile out of each other's cache sets.
    const size_t stride = (divide_up(width * size_of(type), 64) | 1) * 64;
    const Buffer buffer{.offset = bytes_, .stride = stride, .width = width, .type = type};
    bytes_ += rows_ * stride;
    return buffer;
  }

  // For the buffers that are added from now on.
  void grow_to(int32_t rows) { rows_ = std::max(rows_, rows); }

  [[nodiscard]] int32_t rows() const { return rows_; }
  [[nodiscard]] size_t bytes() const { return bytes_; }

 private:
  int32_t rows_;
  size_t bytes_ = 0;
};

struct Shard {
  Workspace workspace;
  AttentionShape attention;
  std::vector<Matrix> matrices;
  std::vector<std::vector<float>> vectors;
  std::vector<std::unique_ptr<float[]>> computed;  // Behind the views of matrices that no file holds.
  // Called after each matrix is loaded, so that the pages behind its views need not stay resident.
  std::function<void()> release_sources = [] {};

  // Rows of logits, wide enough for whichever matrix is the head.
  [[nodiscard]] Buffer logit_buffer() const {
    int32_t width = 0;
    for (const Matrix& matrix : matrices) width = std::max(width, matrix.outputs());
    return Workspace(1).add(width, DType::kF32);
  }

  MatrixId add(Matrix matrix) {
    matrices.push_back(std::move(matrix));
    return static_cast<MatrixId>(matrices.size() - 1);
  }

  VectorId add(std::vector<float> vector) {
    vectors.push_back(std::move(vector));
    return static_cast<VectorId>(vectors.size() - 1);
  }
};

}  // namespace shardwise::kernels
