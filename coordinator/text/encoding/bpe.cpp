#include "coordinator/text/encoding/bpe.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "coordinator/text/byte_alphabet.h"
#include "coordinator/text/unicode.h"

namespace shardwise::text {
namespace {

constexpr char32_t kShortCharacters = 0x800;  // those of one or two bytes
constexpr int kSeamBits = 20;

size_t seam(char32_t before, char32_t after) {
  return ((uint64_t{before} << 21 | after) * 0x9E3779B97F4A7C15) >> (64 - kSeamBits);
}

std::vector<Merge> resolve_merges(const Vocabulary& vocabulary, const StringList& halves) {
  std::vector<Merge> merges(halves.size() / 2);
  std::string joined;
  for (size_t rank = 0; rank < merges.size(); ++rank) {
    const auto id_of = [&](std::string_view token) {
      const int32_t id = token.empty() ? kAbsent : vocabulary.find(token);
      if (id == kAbsent) {
        throw std::runtime_error(
            fmt::format("merge {} needs {}, which is not in the vocabulary", rank + 1, quote(token)));
      }
      return id;
    };
    const std::string_view left = halves[2 * rank];
    const std::string_view right = halves[2 * rank + 1];
    merges[rank] = {id_of(left), id_of(right), id_of(joined.assign(left).append(right))};
  }
  return merges;
}

}  // namespace

Bpe::Bpe(Vocabulary vocabulary, const StringList& merge_halves, const BpeOptions& options)
    : vocabulary_(std::move(vocabulary)),
      options_(options),
      merges_(resolve_merges(vocabulary_, merge_halves)),
      seams_(size_t{1} << kSeamBits) {
  if (options.unknown_token) unknown_id_ = vocabulary_.find(*options.unknown_token);
  for (int byte = 0; byte < 256; ++byte) {
    id_of_byte_[byte] = options.byte_fallback ? vocabulary_.find(byte_token(byte)) : kAbsent;
  }
  for (char32_t code = 0; code < kShortCharacters; ++code) {
    std::string character;
    append_character(code, character);
    id_of_short_character_.push_back(vocabulary_.find(character));
  }
  for (size_t half = 0; half < merge_halves.size(); half += 2) {
    const std::string_view left = merge_halves[half];
    seams_[seam(character_before(left, left.size()).code, character_at(merge_halves[half + 1], 0).code)] =
        true;
  }
}

bool Bpe::append_byte_tokens(std::string_view character, std::vector<int32_t>& ids) const {
  if (std::ranges::any_of(character, [&](uint8_t byte) { return id_of_byte_[byte] == kAbsent; }))
    return false;
  for (const uint8_t byte : character) ids.push_back(id_of_byte_[byte]);
  return true;
}

void Bpe::encode(std::string_view word, std::vector<int32_t>& ids) const {
  if (const int32_t whole = options_.ignore_merges ? vocabulary_.find(word) : kAbsent; whole != kAbsent) {
    ids.push_back(whole);
    return;
  }

  size_t row_start = ids.size();
  const auto merge_row = [&] {
    row_start += merges_.apply(std::span(ids).subspan(row_start));
    ids.resize(row_start);
  };
  // The tokenizers library places an unknown token only when it meets the next known character.
  bool unknown_pending = false;
  const auto place_unknown = [&] {
    if (!std::exchange(unknown_pending, false)) return;
    if (unknown_id_ == kAbsent) {
      throw std::runtime_error(fmt::format("the text needs the unk_token {}, which is not in the vocabulary",
                                           quote(*options_.unknown_token)));
    }
    ids.push_back(unknown_id_);
  };

  constexpr char32_t kNoCharacter = 0x110000;
  char32_t previous = kNoCharacter;  // unless the last token is that of the last character
  for (size_t offset = 0; offset < word.size();) {
    const auto [code, bytes] = character_at(word, offset);
    const std::string_view character = word.substr(offset, bytes);
    offset += bytes;
    const int32_t id = code < kShortCharacters ? id_of_short_character_[code] : vocabulary_.find(character);
    if (id != kAbsent) {
      place_unknown();
      if (previous != kNoCharacter && !seams_[seam(previous, code)]) merge_row();
      ids.push_back(id);
    } else if (!append_byte_tokens(character, ids) && options_.unknown_token) {
      if (!options_.fuse_unknown) place_unknown();
      unknown_pending = true;
    }
    previous = id == kAbsent ? kNoCharacter : code;
  }
  place_unknown();
  merge_row();
}

}  // namespace shardwise::text
