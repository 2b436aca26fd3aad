#include "worker/model/families/families.h"
#include "worker/model/families/llama_layout.h"

namespace shardwise::worker {

ModelSpec read_llama(const JsonObject& config) {
  const bool attention_bias = config.flag("attention_bias", false);
  return read_llama_layout(config, {.default_context_length = 2048,
                                    .query_key_value_bias = attention_bias,
                                    .attention_output_bias = attention_bias,
                                    .feed_forward_bias = config.flag("mlp_bias", false)});
}

ModelSpec read_mistral(const JsonObject& config) {
  ModelSpec spec = read_llama_layout(config, {.default_context_length = 131072, .default_kv_heads = 8});
  for (LayerSpec& layer : spec.decoder.layers) layer.window = read_sliding_window(config);
  return spec;
}

}  // namespace shardwise::worker
