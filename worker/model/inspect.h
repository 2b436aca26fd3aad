// What the launcher needs to know of a model before any rank starts.
#pragma once

#include <cstdint>
#include <filesystem>

namespace shardwise::worker {

struct ModelSummary {
  int32_t vocabulary_size = 0;
  int32_t context_length = 0;
  int32_t query_heads = 0;  // Also the most ranks that the model can use.
  uint64_t fingerprint = 0;
};

// Reads only config.json, so that a model can be refused before its weights are downloaded. Throws, naming
// the cause, on an unknown architecture or a bad field.
ModelSummary inspect_model(const std::filesystem::path& folder);

}  // namespace shardwise::worker
