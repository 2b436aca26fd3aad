#include "coordinator/text/files/sentencepiece_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <tuple>

#include "coordinator/text/encoding/unigram.h"
#include "coordinator/text/files/file_bytes.h"
#include "coordinator/text/unicode.h"

namespace shardwise::text {
namespace {

constexpr size_t kLimitMib = 16;
constexpr size_t kPieceLimit = 1 << 20;
constexpr size_t kMergeLimit = 1 << 21;

[[noreturn]] void refuse_format() { throw std::runtime_error("not a SentencePiece model, or cut short"); }

// One field of a message. Its value is in `integer` or in `bytes`, by its wire type.
struct Field {
  uint64_t number = 0;
  uint64_t integer = 0;
  std::string_view bytes;
};

std::string_view take_bytes(std::string_view& message, uint64_t count) {
  if (count > message.size()) refuse_format();
  const std::string_view bytes = message.substr(0, count);
  message.remove_prefix(count);
  return bytes;
}

uint64_t take_varint(std::string_view& message) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(take_bytes(message, 1)[0]);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  refuse_format();
}

void for_each_field(std::string_view message, auto visit) {
  enum WireType { kVarint = 0, kEightBytes = 1, kCountedBytes = 2, kFourBytes = 5 };
  while (!message.empty()) {
    const uint64_t tag = take_varint(message);
    const uint64_t type = tag & 7;
    Field field{.number = tag >> 3};
    if (type == kVarint) {
      field.integer = take_varint(message);
    } else if (type == kCountedBytes) {
      field.bytes = take_bytes(message, take_varint(message));
    } else if (type == kFourBytes || type == kEightBytes) {
      const std::string_view bytes = take_bytes(message, type == kFourBytes ? 4 : 8);
      std::memcpy(&field.integer, bytes.data(), bytes.size());
    } else {
      refuse_format();
    }
    visit(field);
  }
}

SentencePieceModel::Entry read_entry(std::string_view message, size_t id) {
  enum { kPiece = 1, kScore, kKind };
  SentencePieceModel::Entry entry;
  for_each_field(message, [&](const Field& field) {
    if (field.number == kPiece) entry.piece = field.bytes;
    if (field.number == kScore) entry.score = std::bit_cast<float>(static_cast<uint32_t>(field.integer));
    if (field.number == kKind) entry.kind = static_cast<SentencePieceModel::Kind>(field.integer);
  });
  if (entry.piece.empty() || entry.piece.size() > kPieceByteLimit || !is_utf8(entry.piece) ||
      !std::isfinite(entry.score)) {
    throw std::runtime_error(
        fmt::format("piece {} must be 1 to {} bytes of UTF-8, with a finite score", id, kPieceByteLimit));
  }
  if (id == kPieceLimit) throw std::runtime_error(fmt::format("over {} pieces", kPieceLimit));
  return entry;
}

}  // namespace

SentencePieceModel::SentencePieceModel(const std::filesystem::path& file, Algorithm algorithm) {
  enum { kEntry = 1, kTrainer, kNormalizer };
  enum { kAlgorithm = 3, kByteFallback = 35 };
  enum { kCharacterMap = 2, kAddsLeadingSpace, kRemovesExtraSpaces };
  Algorithm stated = Algorithm::kUnigram;
  const auto read_trainer_option = [&](const Field& option) {
    if (option.number == kAlgorithm) stated = static_cast<Algorithm>(option.integer);
    if (option.number == kByteFallback) byte_fallback = option.integer != 0;
  };
  const auto read_normalizer_option = [&](const Field& option) {
    if (option.number == kCharacterMap) character_map = option.bytes;
    if (option.number == kAddsLeadingSpace) adds_leading_space = option.integer != 0;
    if (option.number == kRemovesExtraSpaces) removes_extra_spaces = option.integer != 0;
  };
  for_each_field(file_bytes(file, kLimitMib), [&](const Field& field) {
    if (field.number == kEntry) entries.push_back(read_entry(field.bytes, entries.size()));
    if (field.number == kTrainer) for_each_field(field.bytes, read_trainer_option);
    if (field.number == kNormalizer) for_each_field(field.bytes, read_normalizer_option);
  });
  if (entries.empty()) refuse_format();
  if (stated != algorithm) {
    throw std::runtime_error(fmt::format("not a {} model, which this kind of tokenizer needs",
                                         algorithm == Algorithm::kBpe ? "BPE" : "unigram"));
  }
}

StringList SentencePieceModel::merge_halves(const Vocabulary& vocabulary) const {
  struct Join {
    float score;
    std::string_view left;
    std::string_view right;
  };
  std::vector<Join> joins;
  for (const Entry& entry : entries) {
    const std::string_view piece = entry.piece;
    for (size_t cut = 1; cut < piece.size() && entry.kind == Kind::kNormal; ++cut) {
      const Join join{entry.score, piece.substr(0, cut), piece.substr(cut)};
      if (vocabulary.find(join.left) != kAbsent && vocabulary.find(join.right) != kAbsent)
        joins.push_back(join);
    }
    if (joins.size() > kMergeLimit) throw std::runtime_error(fmt::format("over {} merges", kMergeLimit));
  }
  // Among equal scores, as Llama's runs of spaces have, SentencePiece joins the leftmost pair. Ranks come
  // nearest to that with the longest left half first.
  std::ranges::stable_sort(joins, std::greater(), [](const Join& join) {
    return std::tuple(join.score, join.left.size(), join.right.size());
  });
  StringList halves;
  for (const Join& join : joins) {
    halves.push_back(join.left);
    halves.push_back(join.right);
  }
  return halves;
}

}  // namespace shardwise::text
