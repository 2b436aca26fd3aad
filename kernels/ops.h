// The operations that a model is written in. Each is plain data; a backend runs a list of them, and may
// compare lists to reuse what it has prepared.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "kernels/dtype.h"
#include "kernels/range.h"

namespace shardwise::kernels {

// Indices into Shard::matrices and Shard::vectors.
enum class MatrixId : int32_t {};
enum class VectorId : int32_t {};

// [rows][width] activations in the workspace. See Workspace for what the padding holds.
struct Buffer {
  size_t offset = 0;  // Bytes.
  size_t stride = 0;  // Bytes from one row to the next.
  int32_t width = 0;
  DType type = DType::kF32;

  bool operator==(const Buffer&) const = default;
};

// Which count of rows an op covers: the batch's tokens, or its output_rows once gathered.
enum class Rows : uint8_t { kTokens, kOutputs };

enum class Activation : uint8_t { kNone, kSilu, kGeluTanh, kGeluErf, kRelu };
enum class NormKind : uint8_t { kRms, kLayer };

// Looks up each row's token or position. An index outside `held` gives zeros: another rank holds it.
struct Embed {
  enum class Index : uint8_t { kToken, kPosition };
  Index index = Index::kToken;
  MatrixId table{};
  Range held;
  float scale = 1;
  bool accumulate = false;
  Buffer output;  // fp32

  bool operator==(const Embed&) const = default;
};

struct Norm {
  NormKind kind = NormKind::kRms;
  float epsilon = 0;
  VectorId scale{};
  std::optional<VectorId> shift;

  bool operator==(const Norm&) const = default;
};

// residual += addend; output = norm(residual), or the residual as it is without a norm.
struct AddNorm {
  Rows rows = Rows::kTokens;
  Buffer residual;               // fp32
  std::optional<Buffer> addend;  // fp32
  std::optional<Norm> norm;
  bool replaces_residual = false;  // With the output, before that is rounded.
  Buffer output;

  bool operator==(const AddNorm&) const = default;
};

// output = activation(input x matrix + bias). A gated matrix gives activation(gate) * up, and its bias is
// the gate's followed by up's.
struct Linear {
  Rows rows = Rows::kTokens;
  Buffer input;
  MatrixId matrix{};
  std::optional<VectorId> bias;
  Activation activation = Activation::kNone;
  Buffer output;

  bool operator==(const Linear&) const = default;
};

// Replaces the buffer with its sum over the ranks.
struct AllReduce {
  Rows rows = Rows::kTokens;
  Buffer buffer;  // fp32

  bool operator==(const AllReduce&) const = default;
};

// Each row's cosines, then its sines, of position x frequency, both times `scale`. All layers share them.
struct RotaryAngles {
  VectorId frequencies{};
  float scale = 1;
  Buffer output;  // fp32 [head size]

  bool operator==(const RotaryAngles&) const = default;
};

// Takes [queries | keys | values]. Normalises and rotates each query (in place) and key, where asked, and
// stores the keys and values in the cache. Rotation pairs element i with element i + head size / 2.
struct RotateAndStore {
  int32_t layer = 0;
  Buffer projections;  // fp32
  std::optional<Norm> query_norm;
  std::optional<Norm> key_norm;
  std::optional<Buffer> angles;

  bool operator==(const RotateAndStore&) const = default;
};

// Added to each scaled score: table[head][reach + clamp(key position - query position, -reach, reach)].
struct DistanceBias {
  VectorId table{};
  int32_t reach = 0;

  bool operator==(const DistanceBias&) const = default;
};

// Attention over the paged cache. The queries lead each row of `projections`.
struct Attention {
  // A row's own sequence up to itself, or the whole of its source. There, its position counts from the
  // first of the source's rows, which is right for an encoder.
  enum class Keys : uint8_t { kPast, kSource };
  Keys keys = Keys::kPast;
  int32_t layer = 0;
  Buffer projections;  // fp32
  float scale = 1;
  int32_t window = INT32_MAX;  // A query sees this many past keys, its own included.
  std::optional<DistanceBias> bias;
  Buffer output;

  bool operator==(const Attention&) const = default;
};

// output[i] = input[output_rows[i]]
struct GatherOutputs {
  Buffer input;
  Buffer output;

  bool operator==(const GatherOutputs&) const = default;
};

// Applies the batch's block_copies.
struct CopyBlocks {
  bool operator==(const CopyBlocks&) const = default;
};

// Multiplies the outputs by this rank's part of the head, and answers the questions for the tokens it holds.
// The logits stay inside the op, so that a backend can bound their memory. The log-sum of no tokens is minus
// infinity, and a probe of a token held elsewhere gives 0.
struct TopCandidates {
  Buffer input;
  MatrixId head{};
  std::optional<VectorId> bias;
  Range held;

  bool operator==(const TopCandidates&) const = default;
};

using Op = std::variant<Embed, AddNorm, Linear, AllReduce, RotaryAngles, RotateAndStore, Attention,
                        GatherOutputs, CopyBlocks, TopCandidates>;
using Program = std::vector<Op>;

}  // namespace shardwise::kernels
