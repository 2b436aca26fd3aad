// The unigram model: a word is cut into the pieces whose scores have the highest sum.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/text/encoding/word_model.h"
#include "coordinator/text/trie.h"

namespace shardwise::text {

// Bounds the work at each byte of a text.
inline constexpr size_t kPieceByteLimit = 128;

struct UnigramOptions {
  int32_t unknown_id = kAbsent;  // for a run of characters that no piece covers
  bool byte_fallback = false;    // such a run becomes byte tokens where the vocabulary has those
  bool sums_in_fp32 = false;     // as SentencePiece does; rounding decides between cuts that would tie
};

class Unigram : public WordModel {
 public:
  // There is a score for each piece. A piece's id is that of its spelling in `vocabulary`, which need not
  // have it. Of equal pieces the last counts.
  Unigram(const StringList& pieces, const std::vector<double>& scores, Vocabulary vocabulary,
          const UnigramOptions& options);

  [[nodiscard]] const Vocabulary& vocabulary() const override { return vocabulary_; }
  void encode(std::string_view word, std::vector<int32_t>& ids) const override;

 private:
  class Search;

  void append_unknown(std::string_view run, std::vector<int32_t>& ids) const;

  Vocabulary vocabulary_;
  UnigramOptions options_;
  Trie trie_;
  // By the trie's index of a piece.
  std::vector<double> scores_;
  std::vector<int32_t> ids_;
  double unknown_score_ = 0;
};

}  // namespace shardwise::text
