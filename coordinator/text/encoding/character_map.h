// SentencePiece's table of replacements, which tokenizer.json calls Precompiled.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardwise::text {

class CharacterMap {
 public:
  // The two libraries read one table differently, which shows on combining marks and on CR LF.
  enum class Matching {
    kByGrapheme,  // tokenizers: a short grapheme gives way whole to its shortest match
    kLongest,     // SentencePiece
  };

  // `table` is the size of a double-array trie, the trie, and the replacements, each ending in NUL. An empty
  // one replaces nothing. Throws std::runtime_error if it is damaged.
  CharacterMap(std::string_view table, Matching matching);

  // Gives up once the result is longer than `byte_limit`.
  [[nodiscard]] std::string apply(std::string_view text, size_t byte_limit) const;

 private:
  struct Entry {
    size_t key_bytes;
    std::string_view replacement;
  };

  // The shortest or longest entry whose key begins `text`, as `matching_` says.
  [[nodiscard]] std::optional<Entry> find(std::string_view text) const;
  // Each rewrites the start of `text`, and returns how many bytes it took.
  size_t rewrite_grapheme(std::string_view text, std::string& rewritten) const;
  size_t rewrite_longest(std::string_view text, std::string& rewritten) const;

  Matching matching_;
  std::vector<uint32_t> units_;
  std::string replacements_;
  std::array<bool, 256> is_plain_{};  // ASCII that is a grapheme, and stays, when more such follows
};

}  // namespace shardwise::text
