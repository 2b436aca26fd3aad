// Text to token ids and back, as the model's tokenizer files define it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace shardwise::text {

struct DecodingRules;

// Immutable once loaded, and safe to use from several threads.
class Tokenizer {
 public:
  // Throws std::runtime_error, naming the file and the cause.
  explicit Tokenizer(const std::filesystem::path& model_folder);

  // `text` is valid UTF-8. Throws std::runtime_error if the file's rules fail on it, as a regular expression
  // that never ends would.
  [[nodiscard]] std::vector<int32_t> encode(std::string_view text, bool add_special_tokens = true) const;

  // How many special tokens encode() puts after the text; truncation keeps them.
  [[nodiscard]] int32_t trailing_special_tokens() const;

  // What OutputText decodes with. Special tokens, and ids that the tokenizer lacks, have no spelling.
  [[nodiscard]] std::optional<std::string_view> spelling(int32_t id) const;
  [[nodiscard]] const DecodingRules& decoding_rules() const;

 private:
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

}  // namespace shardwise::text
