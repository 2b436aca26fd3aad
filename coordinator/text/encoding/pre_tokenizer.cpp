#include "coordinator/text/encoding/pre_tokenizer.h"

#include "coordinator/text/byte_alphabet.h"

namespace shardwise::text {
namespace {

// Whether two neighbouring stretches stay in one piece, given which of them are delimiters.
bool stay_together(Split::Behavior behavior, bool left_delimits, bool right_delimits) {
  switch (behavior) {
    case Split::Behavior::kMergedWithPrevious:
      return !left_delimits && right_delimits;
    case Split::Behavior::kMergedWithNext:
      return left_delimits && !right_delimits;
    case Split::Behavior::kContiguous:
      return left_delimits == right_delimits;
    default:
      return false;
  }
}

}  // namespace

void append_byte_level(std::vector<PreTokenizer>& steps, bool adds_prefix_space, bool splits_words) {
  constexpr std::string_view kWords =
      R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
  if (adds_prefix_space) steps.emplace_back(MarkSpaces{" "});
  if (splits_words) steps.emplace_back(Split{Regex(kWords)});
  steps.emplace_back(SpellBytes{});
}

WordCutter::WordCutter(std::span<const PreTokenizer> steps, Matcher& matcher,
                       std::function<void(std::string_view)> on_word)
    : steps_(steps), matcher_(matcher), on_word_(std::move(on_word)), rewritten_(steps.size()) {}

void WordCutter::pass(size_t step, Piece piece) {
  if (piece.text.empty()) return;
  if (step == steps_.size()) return on_word_(piece.text);
  std::visit([&](const auto& pre_tokenizer) { apply(pre_tokenizer, step, piece); }, steps_[step]);
}

void WordCutter::apply(const Split& split, size_t step, Piece piece) {
  size_t begin = 0;  // of the piece that is being gathered
  size_t end = 0;
  bool ends_in_delimiter = false;
  const auto flush = [&] {
    if (!ends_in_delimiter || split.behavior != Split::Behavior::kRemoved) {
      pass(step + 1, {piece.text.substr(begin, end - begin), piece.first && begin == 0});
    }
    begin = end;
  };
  const auto gather = [&](size_t stretch_end, bool matched) {
    const bool delimits = matched != split.invert;
    if (!stay_together(split.behavior, ends_in_delimiter, delimits)) flush();
    end = stretch_end;
    ends_in_delimiter = delimits;
  };
  matcher_.for_each(split.pattern, piece.text, [&](Match match) {
    if (match.begin > end) gather(match.begin, false);
    gather(match.end, true);
  });
  if (end < piece.text.size()) gather(piece.text.size(), false);
  flush();
}

void WordCutter::apply(const MarkSpaces& mark, size_t step, Piece piece) {
  const bool prefixed = mark.prefix == MarkSpaces::Prefix::kEveryPiece ||
                        (mark.prefix == MarkSpaces::Prefix::kFirstPiece && piece.first);
  std::string& marked = rewritten_[step];
  marked.clear();
  if (prefixed && !piece.text.starts_with(' ') && !piece.text.starts_with(mark.marker)) marked = mark.marker;
  for (const char byte : piece.text) {
    if (byte == ' ') {
      marked += mark.marker;
    } else {
      marked += byte;
    }
  }
  pass(step + 1, {marked, piece.first});
}

void WordCutter::apply(SpellBytes, size_t step, Piece piece) {
  spell_bytes(piece.text, rewritten_[step]);
  pass(step + 1, {rewritten_[step], piece.first});
}

}  // namespace shardwise::text
