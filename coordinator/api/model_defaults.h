// What a model's own files say about generation.
#pragma once

#include <cstdint>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace shardwise::coordinator {

struct ModelDefaults {
  std::string file_name;
  // Request fields by name, then the rules that only a model can set, such as suppress_tokens. None is null,
  // each is of the right kind, and the tokens that end or suppress are in the vocabulary.
  nlohmann::json fields = nlohmann::json::object();
  std::optional<int32_t> decoder_start_token;  // For a model with an encoder.
  // A rule of the file that we do not apply, as "typical_p = 0.9", or empty.
  std::string unsupported_when_greedy;
  std::string unsupported_when_sampling;
};

// Reads generation_config.json or, only if that is absent, config.json, as transformers does: nothing
// comes from a family's own defaults. Throws std::runtime_error, naming the file and the cause.
ModelDefaults load_model_defaults(const std::filesystem::path& folder, int32_t vocabulary_size);

}  // namespace shardwise::coordinator
