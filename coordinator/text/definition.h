// A tokenizer as plain parts. A reader of a file format makes one, and Tokenizer runs it.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "coordinator/text/decoding/detokenizer.h"
#include "coordinator/text/encoding/added_tokens.h"
#include "coordinator/text/encoding/normalizer.h"
#include "coordinator/text/encoding/pre_tokenizer.h"
#include "coordinator/text/encoding/word_model.h"

namespace shardwise::text {

struct Definition {
  std::vector<AddedToken> added_tokens;
  std::vector<Normalizer> normalizers;
  std::vector<PreTokenizer> pre_tokenizers;
  std::unique_ptr<const WordModel> model;
  std::vector<int32_t> leading_ids;  // the special tokens around the text
  std::vector<int32_t> trailing_ids;
  DecodingRules decoding;
};

}  // namespace shardwise::text
