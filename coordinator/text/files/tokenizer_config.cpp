#include "coordinator/text/files/tokenizer_config.h"

#include <fmt/core.h>

#include <array>

namespace shardwise::text {
namespace {

constexpr std::array kRoleKeys = {"bos_token", "eos_token", "unk_token", "sep_token",
                                  "pad_token", "cls_token", "mask_token"};
constexpr int32_t kGeneratedTokenLimit = 10'000;

AddedToken read_special_token(const JsonField& field) {
  AddedToken token = field.is_string() ? AddedToken{.content = field.string()} : read_added_token(field);
  token.special = true;
  return token;
}

std::optional<bool> optional_flag(const JsonField& field) {
  return field.present() ? std::optional(field.flag(false)) : std::nullopt;
}

int32_t generated_tokens(const JsonField& field, int32_t if_absent) {
  if (!field.present()) return if_absent;
  if (field.integer() > kGeneratedTokenLimit) field.refuse(fmt::format("is over {}", kGeneratedTokenLimit));
  return field.integer();
}

}  // namespace

AddedToken read_added_token(const JsonField& entry) {
  const bool special = entry["special"].flag(false);
  return {.content = entry["content"].string(),
          .special = special,
          .normalized = entry["normalized"].flag(!special),
          .single_word = entry["single_word"].flag(false),
          .strips_left = entry["lstrip"].flag(false),
          .strips_right = entry["rstrip"].flag(false)};
}

SpecialTokens::SpecialTokens(const std::filesystem::path& folder, const Defaults& defaults) {
  for (const auto& [role, content] : defaults) by_role[role] = {.content = content, .special = true};
  for (const char* name : {"tokenizer_config.json", "special_tokens_map.json"}) {
    visit_if_present(folder / name, [&](const JsonField& config) {
      for (size_t role = 0; role < kRoleKeys.size(); ++role) {
        const JsonField field = config[kRoleKeys[role]];
        if (field.present()) by_role[static_cast<Role>(role)] = read_special_token(field);
      }
      for (const JsonField& field : config["additional_special_tokens"].items())
        additional.push_back(read_special_token(field));
    });
  }
}

std::vector<AddedToken> SpecialTokens::all() const {
  std::vector<AddedToken> tokens;
  tokens.reserve(by_role.size() + additional.size());
  for (const auto& [role, token] : by_role) tokens.push_back(token);
  tokens.insert(tokens.end(), additional.begin(), additional.end());
  return tokens;
}

ClassOptions::ClassOptions(const std::filesystem::path& folder) {
  const auto read_name = [&](const JsonField& field) {
    if (class_name.empty() && field.present()) class_name = field.string();
  };
  visit_if_present(folder / "tokenizer_config.json", [&](const JsonField& config) {
    read_name(config["tokenizer_class"]);
    add_bos_token = optional_flag(config["add_bos_token"]);
    add_eos_token = config["add_eos_token"].flag(add_eos_token);
    add_prefix_space = optional_flag(config["add_prefix_space"]);
    legacy = config["legacy"].flag(legacy);
    separate_vocabs = config["separate_vocabs"].flag(separate_vocabs);
    extra_ids = generated_tokens(config["extra_ids"], extra_ids);
    offset = generated_tokens(config["offset"], offset);
  });
  visit_if_present(folder / "config.json", [&](const JsonField& config) {
    read_name(config["tokenizer_class"]);
    read_name(config["model_type"]);
  });
}

bool asks_to_clean_up_spaces(const std::filesystem::path& folder) {
  bool asks = false;
  visit_if_present(folder / "tokenizer_config.json", [&](const JsonField& config) {
    asks = config["clean_up_tokenization_spaces"].flag(false);
  });
  return asks;
}

}  // namespace shardwise::text
