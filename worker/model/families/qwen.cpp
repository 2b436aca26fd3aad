#include "worker/model/families/families.h"
#include "worker/model/families/fields.h"
#include "worker/model/families/llama_layout.h"

namespace shardwise::worker {
namespace {

std::vector<std::string> read_layer_types(const JsonObject& config, size_t layers) {
  if (config.has("layer_types")) return config.texts("layer_types");
  std::vector<std::string> types(config.integer("max_window_layers", 0, kMostLayers, 28), "full_attention");
  types.resize(layers, "sliding_attention");
  return types;
}

ModelSpec read_qwen(const JsonObject& config, LlamaLayout layout) {
  layout.default_context_length = 32768;
  layout.default_kv_heads = 32;
  ModelSpec spec = read_llama_layout(config, layout);
  if (!config.flag("use_sliding_window", false)) return spec;

  std::vector<LayerSpec>& layers = spec.decoder.layers;
  const std::vector<std::string> types = read_layer_types(config, layers.size());
  if (types.size() != layers.size()) config.reject("layer_types", "must have one entry for each layer");
  for (size_t index = 0; index < layers.size(); ++index) {
    if (types[index] == "sliding_attention") {
      layers[index].window = read_sliding_window(config);
    } else if (types[index] != "full_attention") {
      config.reject("layer_types", "has '" + types[index] + "', which is not supported");
    }
  }
  return spec;
}

}  // namespace

ModelSpec read_qwen2(const JsonObject& config) { return read_qwen(config, {.query_key_value_bias = true}); }

ModelSpec read_qwen3(const JsonObject& config) {
  const bool attention_bias = config.flag("attention_bias", false);
  return read_qwen(config, {.default_head_size = 128,
                            .query_key_value_bias = attention_bias,
                            .attention_output_bias = attention_bias,
                            .query_key_norm = true});
}

}  // namespace shardwise::worker
