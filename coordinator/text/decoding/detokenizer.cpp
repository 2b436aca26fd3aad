#include "coordinator/text/decoding/detokenizer.h"

#include <bit>
#include <optional>
#include <utility>

#include "coordinator/text/byte_alphabet.h"

namespace shardwise::text {
namespace {

constexpr std::string_view kReplacementCharacter = "\uFFFD";

// Whether `byte` can follow `partial` in well-formed UTF-8. A stream must tell a character that is unfinished
// from one that is wrong, which utf8proc does not.
bool can_extend(std::string_view partial, uint8_t byte) {
  if (partial.empty()) return byte < 0x80 || (byte >= 0xC2 && byte <= 0xF4);
  const uint8_t lead = partial.size() == 1 ? partial[0] : 0;
  const uint8_t lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const uint8_t highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  return byte >= lowest && byte <= highest;
}

bool is_complete(std::string_view partial) {
  return std::ssize(partial) >= std::countl_one(static_cast<uint8_t>(partial[0]));
}

}  // namespace

Detokenizer::Detokenizer(const DecodingRules& rules, bool continues)
    : rules_(&rules), before_first_token_(!continues), before_first_character_(!continues) {}

void Detokenizer::append(std::string_view spelling, std::string& text) {
  const std::string token = replace_markers(spelling);
  if (!std::exchange(before_first_token_, false)) write(rules_->separator, text);

  if (rules_->bytes == DecodingRules::Bytes::kByteLevel) {
    // An added token may be spelled in plain text.
    for (const uint8_t byte : read_spelled_bytes(token).value_or(token)) append_byte_level(byte, text);
    return;
  }
  if (rules_->bytes == DecodingRules::Bytes::kByteFallback) {
    if (const std::optional<uint8_t> byte = read_byte_token(token)) return append_to_run(*byte, text);
    end_run(text);
  }
  write(token, text);
}

void Detokenizer::finish(std::string& text) {
  if (rules_->bytes == DecodingRules::Bytes::kByteFallback) return end_run(text);
  if (!std::exchange(partial_character_, {}).empty()) write(kReplacementCharacter, text);
}

std::string Detokenizer::replace_markers(std::string_view spelling) const {
  const std::string& marker = rules_->marker;
  std::string token;
  for (size_t found = 0; !marker.empty() && (found = spelling.find(marker)) != std::string_view::npos;) {
    token += spelling.substr(0, found);
    if (!(before_first_token_ && rules_->first_token_drops_markers)) token += rules_->marker_text;
    spelling.remove_prefix(found + marker.size());
  }
  token += spelling;
  return token;
}

// Each broken character, and each byte that can begin none, becomes one U+FFFD.
void Detokenizer::append_byte_level(uint8_t byte, std::string& text) {
  if (!can_extend(partial_character_, byte)) finish(text);
  if (!can_extend(partial_character_, byte)) {
    write(kReplacementCharacter, text);
    return;
  }
  partial_character_ += static_cast<char>(byte);
  if (is_complete(partial_character_)) write(std::exchange(partial_character_, {}), text);
}

void Detokenizer::append_to_run(uint8_t byte, std::string& text) {
  ++run_.tokens;
  if (run_.spoiled || !can_extend(partial_character_, byte)) return spoil_run(text);
  partial_character_ += static_cast<char>(byte);
  if (is_complete(partial_character_)) run_.text_bytes += write(std::exchange(partial_character_, {}), text);
}

void Detokenizer::spoil_run(std::string& text) {
  text.resize(text.size() - run_.text_bytes);
  for (size_t token = 0; token < run_.tokens; ++token) write(kReplacementCharacter, text);
  partial_character_.clear();
  run_ = {.spoiled = true};
}

void Detokenizer::end_run(std::string& text) {
  if (!partial_character_.empty()) spoil_run(text);
  run_ = {};
}

size_t Detokenizer::write(std::string_view characters, std::string& text) {
  if (characters.empty()) return 0;
  if (std::exchange(before_first_character_, false) && characters.starts_with(rules_->stripped_prefix)) {
    characters.remove_prefix(rules_->stripped_prefix.size());
  }
  text += characters;
  return characters.size();
}

}  // namespace shardwise::text
