#include <cmath>

#include "worker/model/families/families.h"
#include "worker/model/families/fields.h"

namespace shardwise::worker {

ModelSpec read_gpt2(const JsonObject& config) {
  if (config.flag("add_cross_attention", false)) config.reject("add_cross_attention", "is not supported");
  const int32_t hidden_size = config.integer("n_embd", 1, kMostFeatures, 768);
  const int32_t heads = config.integer("n_head", 1, kMostHeads, 12);
  if (hidden_size % heads != 0) config.reject("n_head", "must divide 'n_embd'");
  const int32_t head_size = checked_head_size(config, "n_head", hidden_size / heads);

  const auto norm = [&](const std::string& module) {
    return NormSpec{module, kernels::NormKind::kLayer, read_epsilon(config, "layer_norm_epsilon", 1e-5)};
  };
  const auto conv1d = [](const std::string& module, int32_t part = 0, int32_t parts = 1) {
    return LinearSpec{
        .module = "h.{}." + module, .has_bias = true, .transposed = true, .part = part, .parts = parts};
  };

  std::vector<LayerSpec> layers(config.integer("n_layer", 1, kMostLayers, 12));
  for (size_t index = 0; index < layers.size(); ++index) {
    float& scale = layers[index].attention_scale;
    if (config.flag("scale_attn_weights", true)) scale /= std::sqrt(static_cast<float>(head_size));
    if (config.flag("scale_attn_by_inverse_layer_idx", false)) scale /= static_cast<float>(index + 1);
  }

  const int32_t positions = config.integer("n_positions", 2, kMostTokens, 1024);
  const bool tied = config.flag("tie_word_embeddings", true);
  return {
      .vocabulary_size = config.integer("vocab_size", 1, kMostTokens, 50257),
      .hidden_size = hidden_size,
      .context_length = positions,
      .optional_prefix = "transformer.",
      .decoder = {.embedding = table_names("wte", tied, {"lm_head"}),
                  .positions = PositionTable{"wpe", positions},
                  .attention = {.query_heads = heads,
                                .kv_heads = heads,
                                .head_size = head_size,
                                .norm = norm("h.{}.ln_1"),
                                .query = conv1d("attn.c_attn", 0, 3),
                                .key = conv1d("attn.c_attn", 1, 3),
                                .value = conv1d("attn.c_attn", 2, 3),
                                .output = conv1d("attn.c_proj")},
                  .feed_forward = {.size = config.integer("n_inner", 1, kMostFeatures, 4 * hidden_size),
                                   .activation = read_activation(config, "activation_function", "gelu_new"),
                                   .norm = norm("h.{}.ln_2"),
                                   .up = conv1d("mlp.c_fc"),
                                   .down = conv1d("mlp.c_proj")},
                  .outer_norm = norm("ln_f"),
                  .layers = layers},
      .head = table_names("lm_head", tied, {"wte"}),
      .head_is_tied = tied};
}

}  // namespace shardwise::worker
