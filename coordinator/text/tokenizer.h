// Text to token ids and back, as the model's tokenizer.json defines it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace shardwise::text {

// Immutable once loaded, and safe to use from several threads.
class Tokenizer {
 public:
  // Throws std::runtime_error, naming the file and the cause.
  explicit Tokenizer(const std::filesystem::path& model_folder);

  // `text` is valid UTF-8.
  [[nodiscard]] std::vector<int32_t> encode(std::string_view text, bool add_special_tokens = true) const;

  // How many special tokens encode() puts after the text; truncation keeps them.
  [[nodiscard]] int32_t trailing_special_tokens() const;
};

}  // namespace shardwise::text
