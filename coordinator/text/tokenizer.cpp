#include "coordinator/text/tokenizer.h"

#include <fmt/core.h>

#include <stdexcept>
#include <unordered_map>

#include "coordinator/text/definition.h"
#include "coordinator/text/files/naming_file.h"
#include "coordinator/text/files/tokenizer_json.h"

namespace shardwise::text {

struct Tokenizer::Parts : Definition {
  explicit Parts(Definition definition)
      : Definition(std::move(definition)),
        raw_tokens(AddedTokenFinder::for_raw_text(added_tokens)),
        normalized_tokens(AddedTokenFinder::for_normalized_text(added_tokens, normalizers)) {
    for (const AddedToken& token : added_tokens) added_token_of_id[token.id] = &token;
  }

  AddedTokenFinder raw_tokens;
  AddedTokenFinder normalized_tokens;
  std::unordered_map<int32_t, const AddedToken*> added_token_of_id;
};

Tokenizer::Tokenizer(const std::filesystem::path& model_folder) {
  const std::filesystem::path file = model_folder / "tokenizer.json";
  if (!std::filesystem::exists(file)) {
    throw std::runtime_error(fmt::format(
        "{} is missing, and Shardwise reads no other kind of tokenizer file. transformers can write it: "
        "AutoTokenizer.from_pretrained(MODEL).save_pretrained(FOLDER)",
        file.string()));
  }
  Definition definition = read_tokenizer_json(file);
  parts_ = naming_file(file, [&] { return std::make_shared<const Parts>(std::move(definition)); });
}

std::vector<int32_t> Tokenizer::encode(std::string_view text, bool add_special_tokens) const {
  const Parts& parts = *parts_;
  std::vector<int32_t> ids;
  if (add_special_tokens) ids = parts.leading_ids;

  Matcher matcher(text.size());
  WordCutter cutter(parts.pre_tokenizers, matcher,
                    [&](std::string_view word) { parts.model->encode(word, ids); });
  parts.raw_tokens.split({text, true}, ids, [&](Piece raw) {
    const std::string normal = normalize(parts.normalizers, raw.text, matcher);
    parts.normalized_tokens.split({normal, raw.first}, ids, [&](Piece piece) { cutter.cut(piece); });
  });

  if (add_special_tokens) ids.insert(ids.end(), parts.trailing_ids.begin(), parts.trailing_ids.end());
  return ids;
}

int32_t Tokenizer::trailing_special_tokens() const {
  return static_cast<int32_t>(parts_->trailing_ids.size());
}

std::optional<std::string_view> Tokenizer::spelling(int32_t id) const {
  const auto added = parts_->added_token_of_id.find(id);
  if (added == parts_->added_token_of_id.end()) return parts_->model->vocabulary().spelling(id);
  if (added->second->special) return std::nullopt;
  return added->second->content;
}

const DecodingRules& Tokenizer::decoding_rules() const { return parts_->decoding; }

}  // namespace shardwise::text
