// What tokenizer_config.json and special_tokens_map.json say. Either may be missing; errors name their file.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/text/encoding/added_tokens.h"
#include "coordinator/text/files/json_document.h"

namespace shardwise::text {

// An entry of a list of added tokens.
AddedToken read_added_token(const JsonField& entry);

struct SpecialTokens {
  // In the order in which transformers gives ids to those that the vocabulary lacks.
  enum Role { kBegin, kEnd, kUnknown, kSeparator, kPadding, kClass, kMask };
  using Defaults = std::map<Role, std::string>;

  explicit SpecialTokens(const std::filesystem::path& folder, const Defaults& defaults = {});

  // Those with a role, and then the others.
  [[nodiscard]] std::vector<AddedToken> all() const;

  std::map<Role, AddedToken> by_role;
  std::vector<AddedToken> additional;
};

// The arguments of a tokenizer class of transformers, which a tokenizer.json makes needless.
struct ClassOptions {
  explicit ClassOptions(const std::filesystem::path& folder);

  std::string class_name;  // or else config.json's model_type
  std::optional<bool> add_bos_token;
  bool add_eos_token = false;
  std::optional<bool> add_prefix_space;
  bool legacy = false;
  bool separate_vocabs = false;
  int32_t extra_ids = 100;
  int32_t offset = 103;
};

bool asks_to_clean_up_spaces(const std::filesystem::path& folder);

}  // namespace shardwise::text
