// Byte-pair encoding.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/text/encoding/merges.h"
#include "coordinator/text/encoding/word_model.h"

namespace shardwise::text {

struct BpeOptions {
  std::optional<std::string> unknown_token;  // without one, a character that has no token is dropped
  bool fuse_unknown = false;                 // a run of such characters makes one unknown token
  bool byte_fallback = false;                // they become byte tokens where the vocabulary has those
  bool ignore_merges = false;                // a word that is in the vocabulary is one token
};

class Bpe : public WordModel {
 public:
  // `merge_halves` is the left and then the right token of each merge, best merge first.
  Bpe(Vocabulary vocabulary, const StringList& merge_halves, const BpeOptions& options);

  [[nodiscard]] const Vocabulary& vocabulary() const override { return vocabulary_; }
  void encode(std::string_view word, std::vector<int32_t>& ids) const override;

 private:
  bool append_byte_tokens(std::string_view character, std::vector<int32_t>& ids) const;

  Vocabulary vocabulary_;
  BpeOptions options_;
  Merges merges_;
  int32_t unknown_id_ = kAbsent;
  std::array<int32_t, 256> id_of_byte_;
  std::vector<int32_t> id_of_short_character_;
  // A one-hash Bloom filter of the pairs of characters that meet where some merge joins its halves. No token
  // spans any other pair, so a word is merged in short, independent rows even without a pre-tokeniser.
  std::vector<bool> seams_;
};

}  // namespace shardwise::text
