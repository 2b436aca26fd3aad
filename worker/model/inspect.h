// What the launcher needs to know of a model before any rank starts.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace shardwise::worker {

struct ModelSummary {
  int32_t vocabulary_size = 0;
  int32_t context_length = 0;
  int32_t source_length = 0;  // The longest input of the encoder; 0 if there is none.
  int32_t query_heads = 0;    // Also the most ranks that the model can use.
  uint64_t fingerprint = 0;
};

// Reads only config.json, so that a model can be refused before its weights are downloaded. Throws, naming
// the cause, on an unknown architecture or a bad field.
// `max_context` lowers both lengths, and sets them for a model with no position limit of its own.
ModelSummary inspect_model(const std::filesystem::path& folder, std::optional<int32_t> max_context = {});

}  // namespace shardwise::worker
