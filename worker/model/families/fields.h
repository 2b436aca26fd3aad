// Fields of config.json that the families share.
#pragma once

#include "worker/checkpoint/json_object.h"
#include "worker/model/spec.h"

namespace shardwise::worker {

// Far above any real model, and low enough that no product of sizes overflows.
inline constexpr int32_t kMostLayers = 1024;
inline constexpr int32_t kMostHeads = 4096;
inline constexpr int32_t kMostFeatures = 1 << 20;
inline constexpr int32_t kMostTokens = 1 << 24;

// `key` is the field that the name came from.
kernels::Activation activation_named(const JsonObject& config, std::string_view key, const std::string& name);
kernels::Activation read_activation(const JsonObject& config, std::string_view key,
                                    const std::string& fallback);

inline const TableNames kEncoderDecoderTables{"shared", "decoder.embed_tokens", "encoder.embed_tokens",
                                              "lm_head"};

// `own`, and then, if the table is tied, the names that it may be saved under instead.
TableNames table_names(const std::string& own, bool tied, const TableNames& others);

float read_epsilon(const JsonObject& config, std::string_view key, double fallback);

// Throws unless the kernels can run heads of this size. `key` is the field that it came from.
int32_t checked_head_size(const JsonObject& config, std::string_view key, int32_t size);

}  // namespace shardwise::worker
