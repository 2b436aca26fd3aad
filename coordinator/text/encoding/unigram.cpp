#include "coordinator/text/encoding/unigram.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "coordinator/text/byte_alphabet.h"
#include "coordinator/text/unicode.h"

namespace shardwise::text {
namespace {

constexpr double kUnknownPenalty = 10;

// Last first, because a trie keeps the first of equal strings.
std::vector<std::string> reversed(const StringList& pieces) {
  std::vector<std::string> strings;
  strings.reserve(pieces.size());
  for (size_t index = pieces.size(); index-- > 0;) {
    if (strings.emplace_back(pieces[index]).size() > kPieceByteLimit) {
      throw std::runtime_error(
          fmt::format("the piece {} is over {} bytes", quote(pieces[index]), kPieceByteLimit));
    }
  }
  return strings;
}

}  // namespace

// Viterbi's search. Wherever no piece spans a position, the best path up to it is final, so the search keeps
// only the stretch since the last such position.
class Unigram::Search {
 public:
  Search(const Unigram& model, std::string_view word, std::vector<int32_t>& ids)
      : model_(model), word_(word), ids_(ids) {
    paths_.reserve(kUsualStretch);
    paths_.emplace_back();
  }

  void run() {
    for (size_t offset = 0; offset < word_.size();) {
      const size_t character_bytes = character_at(word_, offset).bytes;
      extend_from(offset, character_bytes);
      offset += character_bytes;
      if (offset + 1 == start_ + paths_.size()) settle();
    }
    end_unknown_run(word_.size());
  }

 private:
  static constexpr size_t kUsualStretch = 32;

  // The best path to a position.
  struct Path {
    double score = 0;
    int32_t last_piece = kAbsent;  // kAbsent for an unknown character
    uint32_t last_bytes = 0;       // 0 until a path is found
  };

  void extend_from(size_t offset, size_t character_bytes) {
    const Trie& trie = model_.trie_;
    bool character_is_piece = false;
    int32_t node = Trie::kRoot;
    for (size_t bytes = 1; offset + bytes <= word_.size(); ++bytes) {
      node = trie.child(node, word_[offset + bytes - 1]);
      if (node == kAbsent) break;
      if (const int32_t piece = trie.string_at(node); piece != kAbsent) {
        offer(offset, bytes, piece, model_.scores_[piece]);
        character_is_piece |= bytes == character_bytes;
      }
    }
    if (!character_is_piece) offer(offset, character_bytes, kAbsent, model_.unknown_score_);
  }

  // A tie keeps the earlier path.
  void offer(size_t offset, size_t bytes, int32_t piece, double piece_score) {
    const size_t from = offset - start_;
    if (paths_.size() <= from + bytes) paths_.resize(from + bytes + 1);
    const double before = paths_[from].score;
    const double score = model_.options_.sums_in_fp32
                             ? static_cast<float>(before) + static_cast<float>(piece_score)
                             : before + piece_score;
    Path& best = paths_[from + bytes];
    if (best.last_bytes == 0 || score > best.score) best = {score, piece, static_cast<uint32_t>(bytes)};
  }

  void settle() {
    // Turns the links round: each position on the best path gets the piece that begins there.
    const size_t length = paths_.size() - 1;
    const double score = paths_[length].score;
    Path link = paths_[length];
    for (size_t position = length; position > 0;) {
      position -= link.last_bytes;
      std::swap(link, paths_[position]);
    }
    for (size_t position = 0; position < length; position += paths_[position].last_bytes)
      take(start_ + position, paths_[position].last_piece);
    start_ += length;
    paths_.assign(1, {.score = score});
  }

  void take(size_t offset, int32_t piece) {
    const int32_t id = piece == kAbsent ? kAbsent : model_.ids_[piece];
    // The unknown token's own spelling joins a run too.
    if (piece == kAbsent || (id != kAbsent && id == model_.options_.unknown_id)) {
      unknown_start_ = std::min(unknown_start_, offset);
      return;
    }
    end_unknown_run(offset);
    ids_.push_back(id == kAbsent ? model_.options_.unknown_id : id);
  }

  void end_unknown_run(size_t offset) {
    if (unknown_start_ < offset)
      model_.append_unknown(word_.substr(unknown_start_, offset - unknown_start_), ids_);
    unknown_start_ = std::string_view::npos;
  }

  const Unigram& model_;
  std::string_view word_;
  std::vector<int32_t>& ids_;
  std::vector<Path> paths_;  // from start_ to the furthest position that a piece has reached
  size_t start_ = 0;
  size_t unknown_start_ = std::string_view::npos;
};

Unigram::Unigram(const StringList& pieces, const std::vector<double>& scores, Vocabulary vocabulary,
                 const UnigramOptions& options)
    : vocabulary_(std::move(vocabulary)),
      options_(options),
      trie_(reversed(pieces)),
      scores_(scores.rbegin(), scores.rend()) {
  if (scores_.empty()) throw std::runtime_error("the model has no pieces");
  unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
  for (size_t index = pieces.size(); index-- > 0;) ids_.push_back(vocabulary_.find(pieces[index]));
}

void Unigram::encode(std::string_view word, std::vector<int32_t>& ids) const {
  Search(*this, word, ids).run();
}

void Unigram::append_unknown(std::string_view run, std::vector<int32_t>& ids) const {
  if (const int32_t id = vocabulary_.find(run); id != kAbsent) return ids.push_back(id);
  if (options_.byte_fallback) {
    const auto id_of = [&](uint8_t byte) { return vocabulary_.find(byte_token(byte)); };
    if (std::ranges::none_of(run, [&](uint8_t byte) { return id_of(byte) == kAbsent; })) {
      for (const uint8_t byte : run) ids.push_back(id_of(byte));
      return;
    }
  }
  if (options_.unknown_id == kAbsent)
    throw std::runtime_error("the text needs an unknown token, and the tokenizer has no unk_id");
  ids.push_back(options_.unknown_id);
}

}  // namespace shardwise::text
