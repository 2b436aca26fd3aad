// Gathers a model's added tokens from the files that list them.
#pragma once

#include <filesystem>
#include <string>
#include <unordered_set>
#include <vector>

#include "coordinator/text/encoding/added_tokens.h"
#include "coordinator/text/files/json_document.h"
#include "coordinator/text/vocabulary.h"

namespace shardwise::text {

// As in the tokenizers library, a token's id is the one that it has in the vocabulary, or else the next after
// the vocabulary and the tokens added before it. The ids in the files only give the order.
class AddedTokenList {
 public:
  explicit AddedTokenList(const Vocabulary& vocabulary)
      : vocabulary_(vocabulary), next_id_(vocabulary.size()) {}

  // Does nothing if the list has a token of that content.
  void add(AddedToken token);
  // The added_tokens of a tokenizer.json.
  void read_list(const JsonField& list);
  // What tokenizer_config.json and added_tokens.json have besides. Errors name their file.
  void read_side_files(const std::filesystem::path& folder);

  [[nodiscard]] const std::vector<AddedToken>& tokens() const { return tokens_; }

 private:
  const Vocabulary& vocabulary_;
  std::vector<AddedToken> tokens_;
  std::unordered_set<std::string> contents_;
  size_t content_bytes_ = 0;
  int32_t next_id_;
};

}  // namespace shardwise::text
