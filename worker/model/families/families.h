// Each family turns a config.json into a ModelSpec. Defaults are those of its transformers configuration
// class.
#pragma once

#include "worker/checkpoint/json_object.h"
#include "worker/model/spec.h"

namespace shardwise::worker {

ModelSpec read_gpt2(const JsonObject& config);
ModelSpec read_llama(const JsonObject& config);
ModelSpec read_mistral(const JsonObject& config);
ModelSpec read_qwen2(const JsonObject& config);
ModelSpec read_qwen3(const JsonObject& config);
ModelSpec read_t5(const JsonObject& config);
ModelSpec read_mt5(const JsonObject& config);
ModelSpec read_bart(const JsonObject& config);
ModelSpec read_pegasus(const JsonObject& config);
ModelSpec read_marian(const JsonObject& config);

}  // namespace shardwise::worker
