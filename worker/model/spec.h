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

struct LearnedPositions {
  std::string module;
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
  std::optional<LinearSpec> gate;
  LinearSpec up;
  LinearSpec down;
};

// What may differ from one layer to the next.
struct LayerSpec {
  float attention_scale = 1;
  std::optional<int32_t> window;
};

struct StackSpec {
  std::variant<LearnedPositions, RotaryPositions> positions;
  AttentionSpec attention;
  FeedForwardSpec feed_forward;
  NormSpec final_norm;
  std::vector<LayerSpec> layers;
};

struct ModelSpec {
  int32_t vocabulary_size = 0;
  int32_t hidden_size = 0;
  int32_t context_length = 0;
  std::string optional_prefix;  // Checkpoints have it before their tensors' names, or leave it out.
  std::string embedding;
  std::string head;
  bool head_is_tied = false;
  StackSpec decoder;
  uint64_t fingerprint = 0;  // Of config.json.
};

// Reads config.json. Throws, naming the cause, on an unknown architecture or a bad field.
ModelSpec read_model_spec(const std::filesystem::path& folder);

}  // namespace shardwise::worker
