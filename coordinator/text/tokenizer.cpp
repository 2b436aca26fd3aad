#include "coordinator/text/tokenizer.h"

#include <unordered_map>

#include "coordinator/text/definition.h"
#include "coordinator/text/encoding/bpe.h"
#include "coordinator/text/files/naming_file.h"
#include "coordinator/text/files/tokenizer_classes.h"
#include "coordinator/text/files/tokenizer_config.h"
#include "coordinator/text/files/tokenizer_json.h"

namespace shardwise::text {

struct Tokenizer::Parts : Definition {
  explicit Parts(Definition definition)
      : Definition(std::move(definition)),
        raw_tokens(AddedTokenFinder::for_raw_text(added_tokens)),
        normalized_tokens(AddedTokenFinder::for_normalized_text(added_tokens, normalizers)) {
    for (const AddedToken& token : added_tokens) added_token_of_id[token.id] = &token;
  }

  // Moves a language code from the start of `text` to `ids`.
  void take_language_code(std::string_view& text, std::vector<int32_t>& ids) const {
    if (!unknown_language_id || !text.starts_with(">>")) return;
    const size_t close = text.find("<<");
    if (close == std::string_view::npos) return;
    const int32_t id = model->vocabulary().find(text.substr(0, close + 2));
    ids.push_back(id == kAbsent ? *unknown_language_id : id);
    text.remove_prefix(close + 2);
  }

  AddedTokenFinder raw_tokens;
  AddedTokenFinder normalized_tokens;
  std::unordered_map<int32_t, const AddedToken*> added_token_of_id;
};

Tokenizer::Tokenizer(const std::filesystem::path& model_folder) {
  const std::filesystem::path file = model_folder / "tokenizer.json";
  const bool has_file = std::filesystem::exists(file);
  Definition definition = has_file ? read_tokenizer_json(file) : read_by_tokenizer_class(model_folder);
  // transformers 5 never cleans up after BPE, whose spaces are the text's own.
  definition.decoding.spaces.cleans_up =
      dynamic_cast<const Bpe*>(definition.model.get()) == nullptr && asks_to_clean_up_spaces(model_folder);
  parts_ = naming_file(has_file ? file : model_folder,
                       [&] { return std::make_shared<const Parts>(std::move(definition)); });
}

std::vector<int32_t> Tokenizer::encode(std::string_view text, bool add_special_tokens) const {
  const Parts& parts = *parts_;
  std::vector<int32_t> ids;
  if (add_special_tokens) ids = parts.leading_ids;

  Matcher matcher(text.size());
  WordCutter cutter(parts.pre_tokenizers, matcher,
                    [&](std::string_view word) { parts.model->encode(word, ids); });
  parts.raw_tokens.split({text, true}, ids, [&](Piece raw) {
    parts.take_language_code(raw.text, ids);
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
  if (added == parts_->added_token_of_id.end()) {
    return (parts_->output_vocabulary ? *parts_->output_vocabulary : parts_->model->vocabulary())
        .spelling(id);
  }
  if (added->second->special) return std::nullopt;
  return added->second->content;
}

const DecodingRules& Tokenizer::decoding_rules() const { return parts_->decoding; }

}  // namespace shardwise::text
