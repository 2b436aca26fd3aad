// Tokens that are cut out of the text whole, before the model sees the rest.
#pragma once

#include <bitset>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "coordinator/text/encoding/normalizer.h"
#include "coordinator/text/encoding/pre_tokenizer.h"
#include "coordinator/text/trie.h"

namespace shardwise::text {

struct AddedToken {
  std::string content;
  int32_t id = kAbsent;
  bool special = false;      // left out of decoded text
  bool normalized = false;   // looked for in normalised text
  bool single_word = false;  // only where no word character touches it
  bool strips_left = false;  // swallows the whitespace before it
  bool strips_right = false;
};

class AddedTokenFinder {
 public:
  // Looks for the tokens that are not `normalized`, in raw text.
  static AddedTokenFinder for_raw_text(std::span<const AddedToken> tokens);
  static AddedTokenFinder for_normalized_text(std::span<const AddedToken> tokens,
                                              std::span<const Normalizer> normalizers);

  // In order, appends each leftmost-longest token to `ids`, and calls `on_text` with the text between them.
  void split(Piece piece, std::vector<int32_t>& ids, const std::function<void(Piece)>& on_text) const;

 private:
  explicit AddedTokenFinder(std::vector<AddedToken> tokens);
  // Or null.
  [[nodiscard]] const AddedToken* longest_prefix(std::string_view text) const;

  std::vector<AddedToken> tokens_;  // each with the content that is looked for
  Trie trie_;
  std::bitset<256> first_bytes_;
};

}  // namespace shardwise::text
