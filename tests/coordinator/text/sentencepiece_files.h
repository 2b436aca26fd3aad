// Small SentencePiece models and character maps, byte by byte.
#pragma once

#include <bit>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "coordinator/text/files/sentencepiece_model.h"

namespace shardwise::text {

inline std::string four_bytes(uint32_t value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Each node of the trie has a block of 256 units to itself, and the first unit of a block holds its value.
inline std::string character_map_table(const std::map<std::string, std::string>& replacements) {
  constexpr uint32_t kBlock = 256;
  std::vector<uint32_t> units(size_t{2} * kBlock);
  units[0] = kBlock << 10;
  std::string strings;
  for (const auto& [key, replacement] : replacements) {
    uint32_t block = kBlock;
    uint32_t position = 0;
    for (const uint8_t byte : key) {
      position = block ^ byte;
      if (units[position] == 0) {
        units[position] = (position ^ static_cast<uint32_t>(units.size())) << 10 | byte;
        units.resize(units.size() + kBlock);
      }
      block = position ^ units[position] >> 10;
    }
    units[position] |= 0x100;
    units[block] = 0x80000000 | strings.size();
    strings += replacement + '\0';
  }
  std::string table = four_bytes(units.size() * sizeof units[0]);
  for (const uint32_t unit : units) table += four_bytes(unit);
  return table + strings;
}

inline std::string counted_field(int number, const std::string& bytes) {
  std::string field(1, static_cast<char>(number << 3 | 2));
  size_t size = bytes.size();
  for (; size >= 0x80; size >>= 7) field += static_cast<char>(size | 0x80);
  return field + static_cast<char>(size) + bytes;
}

struct SentencePieceFile {
  using Kind = SentencePieceModel::Kind;

  std::vector<SentencePieceModel::Entry> entries = {{"<pad>", 0, Kind::kControl},
                                                    {"</s>", 0, Kind::kControl},
                                                    {"<unk>", 0, Kind::kUnknown},
                                                    {"▁", -2},
                                                    {"a", -3},
                                                    {"aa", -4},
                                                    {"▁a", -2.5},
                                                    {".", -3}};
  SentencePieceModel::Algorithm algorithm = SentencePieceModel::Algorithm::kUnigram;
  std::string character_map;

  [[nodiscard]] std::string bytes() const {
    std::string file;
    for (const auto& [piece, score, kind] : entries) {
      file += counted_field(1, counted_field(1, piece) + '\x15' + four_bytes(std::bit_cast<uint32_t>(score)) +
                                   '\x18' + static_cast<char>(kind));
    }
    return file + counted_field(2, {'\x18', static_cast<char>(algorithm)}) +
           counted_field(3, counted_field(2, character_map));
  }
};

}  // namespace shardwise::text
