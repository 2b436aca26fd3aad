// The .model and .spm files of SentencePiece: a protocol buffer of pieces and options.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "coordinator/text/vocabulary.h"

namespace shardwise::text {

struct SentencePieceModel {
  // Numbered as in the file.
  enum class Algorithm { kUnigram = 1, kBpe };
  enum class Kind { kNormal = 1, kUnknown, kControl, kUserDefined, kUnused, kByte };

  struct Entry {
    std::string piece;
    float score = 0;
    Kind kind = Kind::kNormal;
  };

  // Throws std::runtime_error, also if the model's algorithm is another than `algorithm`.
  SentencePieceModel(const std::filesystem::path& file, Algorithm algorithm);

  // The file has none. These are all the ways to join two pieces into a third, best score first, as Bpe takes
  // them.
  [[nodiscard]] StringList merge_halves(const Vocabulary& vocabulary) const;

  std::vector<Entry> entries;  // by id
  bool byte_fallback = false;
  std::string character_map;
  bool adds_leading_space = true;
  bool removes_extra_spaces = true;
};

}  // namespace shardwise::text
