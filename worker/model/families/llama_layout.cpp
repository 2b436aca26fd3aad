#include "worker/model/families/llama_layout.h"

#include <cmath>

#include "worker/model/families/fields.h"
#include "worker/model/families/rotary.h"

namespace shardwise::worker {

ModelSpec read_llama_layout(const JsonObject& config, const LlamaLayout& layout) {
  const int32_t hidden_size = config.integer("hidden_size", 1, kMostFeatures);
  const int32_t heads = config.integer("num_attention_heads", 1, kMostHeads);
  const int32_t default_kv_heads =
      config.is_null("num_key_value_heads") ? heads : layout.default_kv_heads.value_or(heads);
  const int32_t kv_heads = config.integer("num_key_value_heads", 1, kMostHeads, default_kv_heads);
  if (heads % kv_heads != 0) config.reject("num_key_value_heads", "must divide 'num_attention_heads'");
  const int32_t head_size = checked_head_size(
      config, config.has("head_dim") ? "head_dim" : "num_attention_heads",
      config.integer("head_dim", 0, kMostFeatures, layout.default_head_size.value_or(hidden_size / heads)));
  const int32_t positions =
      config.integer("max_position_embeddings", 2, kMostTokens, layout.default_context_length);
  const ScaledRotary rotary = read_rotary(config, head_size, positions);

  const auto norm = [&](const std::string& module) {
    return NormSpec{module, kernels::NormKind::kRms, read_epsilon(config, "rms_norm_eps", 1e-6)};
  };
  const auto head_norm = [&](const std::string& module) {
    return layout.query_key_norm ? std::optional(norm(module)) : std::nullopt;
  };
  const AttentionSpec attention{.query_heads = heads,
                                .kv_heads = kv_heads,
                                .head_size = head_size,
                                .norm = norm("layers.{}.input_layernorm"),
                                .query = {"layers.{}.self_attn.q_proj", layout.query_key_value_bias},
                                .key = {"layers.{}.self_attn.k_proj", layout.query_key_value_bias},
                                .value = {"layers.{}.self_attn.v_proj", layout.query_key_value_bias},
                                .output = {"layers.{}.self_attn.o_proj", layout.attention_output_bias},
                                .query_norm = head_norm("layers.{}.self_attn.q_norm"),
                                .key_norm = head_norm("layers.{}.self_attn.k_norm")};
  const FeedForwardSpec feed_forward{.size = config.integer("intermediate_size", 1, kMostFeatures),
                                     .activation = read_activation(config, "hidden_act", "silu"),
                                     .norm = norm("layers.{}.post_attention_layernorm"),
                                     .gate = LinearSpec{"layers.{}.mlp.gate_proj", layout.feed_forward_bias},
                                     .up = {"layers.{}.mlp.up_proj", layout.feed_forward_bias},
                                     .down = {"layers.{}.mlp.down_proj", layout.feed_forward_bias}};
  const std::vector<LayerSpec> layers(config.integer("num_hidden_layers", 1, kMostLayers),
                                      {.attention_scale = 1 / std::sqrt(static_cast<float>(head_size))});
  const bool tied = config.flag("tie_word_embeddings", false);
  return {.vocabulary_size = config.integer("vocab_size", 1, kMostTokens),
          .hidden_size = hidden_size,
          .context_length = rotary.context_length,
          .optional_prefix = "model.",
          .decoder = {.embedding = table_names("embed_tokens", tied, {"lm_head"}),
                      .positions = rotary.positions,
                      .attention = attention,
                      .feed_forward = feed_forward,
                      .outer_norm = norm("norm"),
                      .layers = layers},
          .head = table_names("lm_head", tied, {"embed_tokens"}),
          .head_is_tied = tied};
}

std::optional<int32_t> read_sliding_window(const JsonObject& config) {
  if (config.is_null("sliding_window")) return std::nullopt;
  return config.integer("sliding_window", 1, INT32_MAX, 4096);
}

}  // namespace shardwise::worker
