#include "coordinator/text/byte_alphabet.h"

#include <fmt/core.h>

#include <array>
#include <charconv>

#include "coordinator/text/unicode.h"

namespace shardwise::text {
namespace {

struct Alphabet {
  std::array<uint16_t, 256> code_of_byte;
  std::array<int16_t, 512> byte_of_code;  // -1 outside the alphabet
};

// Printable bytes stand for themselves, and the rest take the characters from U+0100 in order.
constexpr Alphabet kAlphabet = [] {
  Alphabet alphabet{};
  alphabet.byte_of_code.fill(-1);
  uint16_t spare = 0x100;
  for (int16_t byte = 0; byte < 256; ++byte) {
    const bool printable = (byte >= 33 && byte <= 126) || (byte >= 161 && byte != 173);
    const uint16_t code = printable ? byte : spare++;
    alphabet.code_of_byte[byte] = code;
    alphabet.byte_of_code[code] = byte;
  }
  return alphabet;
}();

}  // namespace

void spell_bytes(std::string_view bytes, std::string& spelling) {
  spelling.clear();
  for (const unsigned char byte : bytes) {
    const char32_t code = kAlphabet.code_of_byte[byte];
    if (code < 0x80) {
      spelling += static_cast<char>(code);
    } else {
      append_character(code, spelling);
    }
  }
}

std::optional<std::string> read_spelled_bytes(std::string_view spelling) {
  std::string bytes;
  for (size_t offset = 0; offset < spelling.size();) {
    const Character character = character_at(spelling, offset);
    if (character.code >= kAlphabet.byte_of_code.size() || kAlphabet.byte_of_code[character.code] < 0) {
      return std::nullopt;
    }
    bytes += static_cast<char>(kAlphabet.byte_of_code[character.code]);
    offset += character.bytes;
  }
  return bytes;
}

std::string byte_token(uint8_t byte) { return fmt::format("<0x{:02X}>", byte); }

std::optional<uint8_t> read_byte_token(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>')) return std::nullopt;
  uint8_t byte = 0;
  if (std::from_chars(&token[3], &token[5], byte, 16).ptr != &token[5]) return std::nullopt;
  return byte;
}

}  // namespace shardwise::text
