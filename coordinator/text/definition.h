// A tokenizer as plain parts. A reader of a file format makes one, and Tokenizer runs it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "coordinator/text/decoding/detokenizer.h"
#include "coordinator/text/encoding/added_tokens.h"
#include "coordinator/text/encoding/normalizer.h"
#include "coordinator/text/encoding/pre_tokenizer.h"
#include "coordinator/text/encoding/word_model.h"

namespace shardwise::text {

struct Definition {
  std::vector<AddedToken> added_tokens;
  // If set, text may begin with a language code such as >>fr<<, which is one token, or else this one.
  std::optional<int32_t> unknown_language_id;
  std::vector<Normalizer> normalizers;
  std::vector<PreTokenizer> pre_tokenizers;
  std::unique_ptr<const WordModel> model;
  std::vector<int32_t> leading_ids;  // the special tokens around the text
  std::vector<int32_t> trailing_ids;
  std::optional<Vocabulary> output_vocabulary;  // where it is not the model's
  DecodingRules decoding;
};

}  // namespace shardwise::text
