// Cuts normalised text into the words that the model encodes one by one.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "coordinator/text/encoding/pattern.h"

namespace shardwise::text {

struct Split {
  // What becomes of each delimiter.
  enum class Behavior { kRemoved, kIsolated, kMergedWithPrevious, kMergedWithNext, kContiguous };

  Pattern pattern;
  Behavior behavior = Behavior::kIsolated;
  bool invert = false;  // the delimiters are what the pattern does not match
};

// Puts `marker` in place of each space, and before a piece that does not begin with one.
struct MarkSpaces {
  enum class Prefix { kNever, kFirstPiece, kEveryPiece };

  std::string marker;
  Prefix prefix = Prefix::kEveryPiece;
};

// Writes a piece's bytes in the byte-level alphabet.
struct SpellBytes {};

using PreTokenizer = std::variant<Split, MarkSpaces, SpellBytes>;

// The steps of byte-level BPE. `splits_words` is by GPT-2's expression.
void append_byte_level(std::vector<PreTokenizer>& steps, bool adds_prefix_space, bool splits_words);

struct Piece {
  std::string_view text;
  bool first;  // it begins the whole input
};

// Passes each piece that one pre-tokeniser makes straight to the next, so that no list of words is built.
class WordCutter {
 public:
  WordCutter(std::span<const PreTokenizer> steps, Matcher& matcher,
             std::function<void(std::string_view)> on_word);

  void cut(Piece piece) { pass(0, piece); }

 private:
  void pass(size_t step, Piece piece);
  void apply(const Split& split, size_t step, Piece piece);
  void apply(const MarkSpaces& mark, size_t step, Piece piece);
  void apply(SpellBytes, size_t step, Piece piece);

  std::span<const PreTokenizer> steps_;
  Matcher& matcher_;
  std::function<void(std::string_view)> on_word_;
  std::vector<std::string> rewritten_;  // one buffer for each step
};

}  // namespace shardwise::text
