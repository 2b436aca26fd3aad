// The two ways in which a vocabulary spells raw bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace shardwise::text {

// Byte-level BPE has a printable character for each byte.
void spell_bytes(std::string_view bytes, std::string& spelling);
// Nothing if a character is outside that alphabet.
std::optional<std::string> read_spelled_bytes(std::string_view spelling);

// Byte fallback has a token such as <0x0A> for each byte.
std::string byte_token(uint8_t byte);
std::optional<uint8_t> read_byte_token(std::string_view token);

}  // namespace shardwise::text
