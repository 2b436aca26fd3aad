// BART, and Pegasus and Marian, which differ from it in their norms and positions.
#include <cmath>

#include "worker/model/families/families.h"
#include "worker/model/families/fields.h"

namespace shardwise::worker {
namespace {

struct BartLayout {
  int32_t default_vocabulary_size = 50265;
  bool norms_follow = true;
  const char* outer_norm = nullptr;
  bool sinusoidal = true;
  int32_t skipped_positions = 0;
  bool may_overflow_f16 = false;
};

NormSpec layer_norm(const std::string& module) { return {module, kernels::NormKind::kLayer, 1e-5F}; }

StackSpec read_stack(const JsonObject& config, const BartLayout& layout, const ModelSpec& model,
                     const std::string& name) {
  const std::string heads_key = name + "_attention_heads";
  const int32_t heads = config.integer(heads_key, 1, kMostHeads, 16);
  if (model.hidden_size % heads != 0) config.reject(heads_key, "must divide 'd_model'");
  const int32_t head_size = checked_head_size(config, heads_key, model.hidden_size / heads);
  const std::string layer = name + ".layers.{}.";
  const auto attention = [&](const std::string& module) {
    return AttentionSpec{.query_heads = heads,
                         .kv_heads = heads,
                         .head_size = head_size,
                         .norm = layer_norm(module + "_layer_norm"),
                         .query = {module + ".q_proj", true},
                         .key = {module + ".k_proj", true},
                         .value = {module + ".v_proj", true},
                         .output = {module + ".out_proj", true}};
  };
  StackSpec stack{
      .embedding = table_names(name + ".embed_tokens", config.flag("share_encoder_decoder_embeddings", true),
                               kEncoderDecoderTables),
      .embedding_scale =
          config.flag("scale_embedding", false) ? std::sqrt(static_cast<float>(model.hidden_size)) : 1,
      .positions = PositionTable{name + ".embed_positions", model.context_length, layout.skipped_positions,
                                 layout.sinusoidal},
      .norms_follow = layout.norms_follow,
      .attention = attention(layer + "self_attn"),
      .feed_forward = {.size = config.integer(name + "_ffn_dim", 1, kMostFeatures, 4096),
                       .activation = read_activation(config, "activation_function", "gelu"),
                       .norm = layer_norm(layer + "final_layer_norm"),
                       .may_overflow_f16 = layout.may_overflow_f16,
                       .up = {layer + "fc1", true},
                       .down = {layer + "fc2", true}},
      .layers = std::vector<LayerSpec>(config.integer(name + "_layers", 1, kMostLayers, 12),
                                       {.attention_scale = 1 / std::sqrt(static_cast<float>(head_size))})};
  if (layout.outer_norm != nullptr) stack.outer_norm = layer_norm(name + "." + layout.outer_norm);
  if (name == "decoder") stack.cross_attention = attention(layer + "encoder_attn");
  return stack;
}

ModelSpec read_bart_layout(const JsonObject& config, const BartLayout& layout) {
  // A sinusoidal table is computed, so no file bounds its size.
  constexpr int32_t kMostPositions = 1 << 16;
  const bool tied = config.flag("tie_word_embeddings", true);
  ModelSpec spec{
      .vocabulary_size = config.integer("vocab_size", 1, kMostTokens, layout.default_vocabulary_size),
      .hidden_size = config.integer("d_model", 1, kMostFeatures, 1024),
      .context_length = config.integer("max_position_embeddings", 2, kMostPositions, 1024),
      .optional_prefix = "model.",
      .head = table_names("lm_head", tied, kEncoderDecoderTables),
      .head_is_tied = tied,
      .head_bias = "final_logits_bias"};
  spec.encoder = read_stack(config, layout, spec, "encoder");
  spec.decoder = read_stack(config, layout, spec, "decoder");
  if (spec.encoder->attention.query_heads != spec.decoder.attention.query_heads) {
    config.reject("encoder_attention_heads",
                  "differs from 'decoder_attention_heads', which is not supported");
  }
  return spec;
}

}  // namespace

ModelSpec read_bart(const JsonObject& config) {
  return read_bart_layout(config,
                          {.outer_norm = "layernorm_embedding", .sinusoidal = false, .skipped_positions = 2});
}

ModelSpec read_pegasus(const JsonObject& config) {
  return read_bart_layout(config,
                          {.norms_follow = false, .outer_norm = "layer_norm", .may_overflow_f16 = true});
}

ModelSpec read_marian(const JsonObject& config) {
  ModelSpec spec = read_bart_layout(config, {.default_vocabulary_size = 58101});
  if (!config.flag("share_encoder_decoder_embeddings", true) &&
      config.integer("decoder_vocab_size", 1, kMostTokens, spec.vocabulary_size) != spec.vocabulary_size) {
    config.reject("decoder_vocab_size", "differs from 'vocab_size', which is not supported");
  }
  return spec;
}

}  // namespace shardwise::worker
