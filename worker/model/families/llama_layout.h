// The block and the tensor names that Llama, Mistral and Qwen share.
#pragma once

#include "worker/checkpoint/json_object.h"
#include "worker/model/spec.h"

namespace shardwise::worker {

struct LlamaLayout {
  // For fields that config.json leaves out.
  int32_t default_context_length = 0;
  std::optional<int32_t> default_kv_heads;   // Otherwise as many as the query heads.
  std::optional<int32_t> default_head_size;  // Otherwise the hidden size over the query heads.

  bool query_key_value_bias = false;
  bool attention_output_bias = false;
  bool feed_forward_bias = false;
  bool query_key_norm = false;
};

ModelSpec read_llama_layout(const JsonObject& config, const LlamaLayout& layout);

// Left out, the window is 4096; null means none.
std::optional<int32_t> read_sliding_window(const JsonObject& config);

}  // namespace shardwise::worker
