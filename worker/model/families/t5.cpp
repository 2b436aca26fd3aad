#include <cmath>

#include "worker/model/families/families.h"
#include "worker/model/families/fields.h"

namespace shardwise::worker {
namespace {

// Attention to a source is quadratic in its length, and nothing else bounds that.
constexpr int32_t kDefaultContextLength = 16384;
constexpr int32_t kLongestDistance = 1 << 16;

struct Defaults {
  int32_t vocabulary_size;
  int32_t layers;
  int32_t heads;
  int32_t feed_forward_size;
  const char* feed_forward;
};

NormSpec read_norm(const JsonObject& config, const std::string& module) {
  return {module, kernels::NormKind::kRms, read_epsilon(config, "layer_norm_epsilon", 1e-6)};
}

AttentionSpec read_attention(const JsonObject& config, const Defaults& defaults, const std::string& block,
                             const std::string& name) {
  const int32_t heads = config.integer("num_heads", 1, kMostHeads, defaults.heads);
  return {.query_heads = heads,
          .kv_heads = heads,
          .head_size = checked_head_size(config, "d_kv", config.integer("d_kv", 0, kMostFeatures, 64)),
          .norm = read_norm(config, block + "layer_norm"),
          .query = {block + name + ".q"},
          .key = {block + name + ".k"},
          .value = {block + name + ".v"},
          .output = {block + name + ".o"}};
}

FeedForwardSpec read_feed_forward(const JsonObject& config, const Defaults& defaults,
                                  const std::string& block) {
  constexpr std::string_view kGated = "gated-";
  const std::string kind = config.text("feed_forward_proj", defaults.feed_forward);
  const bool gated = kind.starts_with(kGated);
  const std::string activation = kind == "gated-gelu" ? "gelu_new" : kind.substr(gated ? kGated.size() : 0);
  const std::string module = block + "DenseReluDense.";
  return {
      .size = config.integer("d_ff", 1, kMostFeatures, defaults.feed_forward_size),
      .activation = activation_named(config, "feed_forward_proj", config.text("dense_act_fn", activation)),
      .norm = read_norm(config, block + "layer_norm"),
      .may_overflow_f16 = true,
      .gate = gated ? std::optional(LinearSpec{module + "wi_0"}) : std::nullopt,
      .up = {module + (gated ? "wi_1" : "wi")},
      .down = {module + "wo"}};
}

StackSpec read_stack(const JsonObject& config, const Defaults& defaults, const std::string& name,
                     int32_t layers) {
  const std::string block = name + ".block.{}.layer.";
  const bool is_decoder = name == "decoder";
  const int32_t buckets = config.integer("relative_attention_num_buckets", 4, kLongestDistance, 32);
  StackSpec stack{
      .embedding = table_names(name + ".embed_tokens", true, kEncoderDecoderTables),
      .positions = BucketedPositions{name + ".block.0.layer.0.SelfAttention.relative_attention_bias", buckets,
                                     config.integer("relative_attention_max_distance", buckets / 2 + 1,
                                                    kLongestDistance, 128)},
      .attention = read_attention(config, defaults, block + "0.", "SelfAttention"),
      .feed_forward = read_feed_forward(config, defaults, block + (is_decoder ? "2." : "1.")),
      .outer_norm = read_norm(config, name + ".final_layer_norm"),
      .layers = std::vector<LayerSpec>(layers)};  // T5 does not scale its scores.
  if (is_decoder) stack.cross_attention = read_attention(config, defaults, block + "1.", "EncDecAttention");
  return stack;
}

// The head is `lm_head` wherever that is saved: transformers 5 marks every T5 as tied.
ModelSpec read_t5_layout(const JsonObject& config, const Defaults& defaults) {
  const int32_t layers = config.integer("num_layers", 1, kMostLayers, defaults.layers);
  const bool tied = config.flag("tie_word_embeddings", true);
  return {.vocabulary_size = config.integer("vocab_size", 1, kMostTokens, defaults.vocabulary_size),
          .hidden_size = config.integer("d_model", 1, kMostFeatures, 512),
          .context_length = kDefaultContextLength,
          .has_position_limit = false,
          .encoder = read_stack(config, defaults, "encoder", layers),
          .decoder = read_stack(config, defaults, "decoder",
                                config.integer("num_decoder_layers", 1, kMostLayers, layers)),
          .head = table_names("lm_head", tied, kEncoderDecoderTables),
          .head_is_tied = tied};
}

}  // namespace

ModelSpec read_t5(const JsonObject& config) {
  ModelSpec spec = read_t5_layout(config, {32128, 6, 8, 2048, "relu"});
  if (config.flag("scale_decoder_outputs", spec.head_is_tied)) {
    spec.decoder.output_scale = 1 / std::sqrt(static_cast<float>(spec.hidden_size));
  }
  return spec;
}

ModelSpec read_mt5(const JsonObject& config) {
  return read_t5_layout(config, {250112, 8, 6, 1024, "gated-gelu"});
}

}  // namespace shardwise::worker
