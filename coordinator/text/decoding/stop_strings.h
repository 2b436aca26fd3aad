// Finds any of a request's stop strings in one pass over its text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/text/trie.h"

namespace shardwise::text {

// A request's stop strings, prepared once and shared by its outputs: an Aho-Corasick automaton of 17 bytes
// for each byte of the strings.
class StopStrings {
 public:
  // How far a text has been searched.
  struct Cursor {
    size_t offset = 0;
    int32_t node = Trie::kRoot;
  };

  // Empty strings are left out.
  explicit StopStrings(const std::vector<std::string>& strings);

  // Moves `cursor` to the end of `text`. Returns where the earliest of the stop strings that end on the way
  // begins.
  std::optional<size_t> advance(Cursor& cursor, std::string_view text) const;
  // How many of the bytes before `cursor` could begin a stop string.
  [[nodiscard]] size_t undecided_bytes(Cursor cursor) const { return trie_.depth(cursor.node); }

 private:
  [[nodiscard]] int32_t step(int32_t node, char byte) const;

  Trie trie_;
  // For each node's prefix: the node of its longest proper suffix, and the length of the longest stop string
  // that ends it.
  std::vector<int32_t> suffixes_;
  std::vector<uint32_t> match_lengths_;
};

}  // namespace shardwise::text
