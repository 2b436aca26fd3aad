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

// Whether `offset` is the start of a character, or the end of the text.
inline bool is_character_boundary(std::string_view text, size_t offset) {
  return offset == text.size() || (offset < text.size() && (text[offset] & 0xC0) != 0x80);
}

// The only function here that takes any bytes.
bool is_utf8(std::string_view bytes);

// The extended grapheme cluster that begins `text`, which is not empty.
std::string_view first_grapheme(std::string_view text);

void append_character(char32_t code, std::string& text);

// Where the whitespace that begins at `offset` ends, and where that which ends there begins.
size_t skip_whitespace(std::string_view text, size_t offset);
size_t skip_whitespace_back(std::string_view text, size_t offset, size_t floor);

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
