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

kernels::Activation read_activation(const JsonObject& config, std::string_view key,
                                    const std::string& fallback);

float read_epsilon(const JsonObject& config, std::string_view key, double fallback);

// Throws unless the kernels can run heads of this size. `key` is the field that it came from.
int32_t checked_head_size(const JsonObject& config, std::string_view key, int32_t size);

}  // namespace shardwise::worker
