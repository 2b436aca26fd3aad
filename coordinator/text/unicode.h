// Characters of valid UTF-8, and the classes that tokenizers sort them into.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace shardwise::text {

struct Character {
  char32_t code;
  size_t bytes;
};

Character multibyte_character_at(std::string_view text, size_t offset);

inline Character character_at(std::string_view text, size_t offset) {
  const auto byte = static_cast<unsigned char>(text[offset]);
  return byte < 0x80 ? Character{byte, 1} : multibyte_character_at(text, offset);
}

// The character that ends at `offset`.
inline Character character_before(std::string_view text, size_t offset) {
  do --offset;
  while (offset > 0 && (text[offset] & 0xC0) == 0x80);
  return character_at(text, offset);
}

void append_character(char32_t code, std::string& text);

bool is_whitespace(char32_t code);
bool is_number(char32_t code);
bool is_punctuation(char32_t code);
bool is_word_character(char32_t code);

// NFC, NFD, NFKC or NFKD.
struct NormalForm {
  bool composed;
  bool compatibility;
};

std::string to_normal_form(std::string_view text, NormalForm form);

}  // namespace shardwise::text
