// A model as data: the sizes and choices that drive the one transformer, and where its tensors are.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "kernels/ops.h"

namespace shardwise::worker {

// Modules are named as in the checkpoint, without ".weight" or ".bias"; "{}" stands for the layer's number.
struct LinearSpec {
  std::string module;
  bool has_bias = false;
  bool transposed = false;  // Stored [inputs][outputs].
  int32_t part = 0;         // The module's outputs may be several equal projections, end to end.
  int32_t parts = 1;
};

// A LayerNorm has a bias, and an RMSNorm has none.
struct NormSpec {
  std::string module;
  kernels::NormKind kind = kernels::NormKind::kRms;
  float epsilon = 0;
};

// A table whose rows are added to the embeddings.
struct PositionTable {
  std::string module;
  int32_t size = 0;
  int32_t skipped_rows = 0;  // Before that of position 0.
  bool sinusoidal = false;   // Then it is computed if the checkpoint leaves it out.
};

// T5's learned bias on the scores, by buckets of the distance between query and key. All layers share it.
struct BucketedPositions {
  std::string module;
  int32_t buckets = 0;
  int32_t longest_distance = 0;
};

struct RotaryPositions {
  std::vector<float> frequencies;  // [head size / 2], with any scaling applied.
  float scale = 1;                 // Multiplies the cosines and sines.
};

struct AttentionSpec {
  int32_t query_heads = 0;
  int32_t kv_heads = 0;
  int32_t head_size = 0;
  NormSpec norm;
  LinearSpec query;
  LinearSpec key;
  LinearSpec value;
  LinearSpec output;
  std::optional<NormSpec> query_norm;  // Over each head, before rotation.
  std::optional<NormSpec> key_norm;
};

struct FeedForwardSpec {
  int32_t size = 0;
  kernels::Activation activation = kernels::Activation::kNone;
  NormSpec norm;
  bool may_overflow_f16 = false;  // In its inner activations.
  std::optional<LinearSpec> gate;
  LinearSpec up;
  LinearSpec down;
};

// What may differ from one layer to the next.
struct LayerSpec {
  float attention_scale = 1;
  std::optional<int32_t> window;
};

// The modules that may hold a table of the vocabulary. A tied table is saved under any one of its names, or
// under several; the first that the checkpoint has is used.
using TableNames = std::vector<std::string>;

struct StackSpec {
  TableNames embedding;
  float embedding_scale = 1;
  std::variant<PositionTable, RotaryPositions, BucketedPositions> positions;
  // Whether each block's norm follows its addition to the residual stream, rather than leading its branch.
  bool norms_follow = false;
  AttentionSpec attention;
  std::optional<AttentionSpec> cross_attention;
  FeedForwardSpec feed_forward;
  std::optional<NormSpec> outer_norm;  // Of the embeddings if the norms follow, and otherwise of the output.
  float output_scale = 1;              // Only with an outer norm of the output.
  std::vector<LayerSpec> layers;
};

// All the attention of one model has the same heads.
struct ModelSpec {
  int32_t vocabulary_size = 0;
  int32_t hidden_size = 0;
  int32_t context_length = 0;  // For the encoder's input and the decoder's sequence alike.
  bool has_position_limit = true;
  std::string optional_prefix;  // Checkpoints have it before their tensors' names, or leave it out.
  std::optional<StackSpec> encoder;
  StackSpec decoder;
  TableNames head;
  bool head_is_tied = false;
  std::optional<std::string> head_bias;               // A tensor of [1][vocabulary], which may be left out.
  kernels::DType stated_type = kernels::DType::kF32;  // What config.json says that the weights are.
  uint64_t fingerprint = 0;                           // Of config.json.

  [[nodiscard]] int32_t source_length() const { return encoder ? context_length : 0; }
};

// Reads a folder's config.json, or that file itself. Throws, naming the cause, on an unknown architecture or
// a bad field. `max_context` lowers the context length, or sets it if the model has no position limit.
ModelSpec read_model_spec(const std::filesystem::path& folder, std::optional<int32_t> max_context = {});

}  // namespace shardwise::worker
