#include "coordinator/text/files/tokenizer_json.h"

#include <fmt/core.h>
#include <openssl/evp.h>

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "coordinator/text/encoding/bpe.h"
#include "coordinator/text/encoding/unigram.h"
#include "coordinator/text/files/added_token_files.h"
#include "coordinator/text/files/json_document.h"
#include "coordinator/text/files/naming_file.h"

namespace shardwise::text {
namespace {

constexpr size_t kStepLimit = 16;
constexpr size_t kPatternByteLimit = 4096;
constexpr size_t kReplacementByteLimit = 64;
constexpr size_t kTemplateIdLimit = 64;

[[noreturn]] void refuse_unsupported(const JsonField& field) { field.refuse("is not supported"); }

template <typename Value>
Value choose(const JsonField& field, std::initializer_list<std::pair<std::string_view, Value>> choices) {
  for (const auto& [name, value] : choices) {
    if (field.string() == name) return value;
  }
  refuse_unsupported(field);
}

const std::string& bounded_string(const JsonField& field, size_t byte_limit) {
  if (field.string().size() > byte_limit) field.refuse(fmt::format("is over {} bytes", byte_limit));
  return field.string();
}

// A component's steps in order, with nested sequences opened.
std::vector<JsonField> steps_of(const JsonField& component, std::string_view list_key) {
  if (!component.present()) return {};
  if (component["type"].string() != "Sequence") return {component};
  if (!component[list_key].present()) component[list_key].refuse("is missing");
  std::vector<JsonField> steps;
  for (const JsonField& item : component[list_key].items()) {
    std::ranges::move(steps_of(item, list_key), std::back_inserter(steps));
    if (steps.size() > kStepLimit) component.refuse(fmt::format("has over {} steps", kStepLimit));
  }
  return steps;
}

std::string read_literal(const JsonField& pattern) {
  if (pattern["String"].string().empty()) refuse_unsupported(pattern["String"]);
  return bounded_string(pattern["String"], kPatternByteLimit);
}

Pattern read_pattern(const JsonField& pattern) {
  if (pattern["Regex"].present()) return Regex(bounded_string(pattern["Regex"], kPatternByteLimit));
  return read_literal(pattern);
}

CharacterMap read_character_map(const JsonField& field) {
  const std::string base64 = field.present() ? field.string() : "";
  // The zeros that padding decodes to are only more ends of strings.
  std::string table(base64.size(), '\0');
  const int bytes =
      EVP_DecodeBlock(reinterpret_cast<uint8_t*>(table.data()),
                      reinterpret_cast<const uint8_t*>(base64.data()), static_cast<int>(base64.size()));
  if (bytes < 0) field.refuse("is not base64");
  table.resize(bytes);
  return {table, CharacterMap::Matching::kByGrapheme};
}

Normalizer read_normalizer(const JsonField& step) {
  const std::string& type = step["type"].string();
  if (type == "Precompiled") return read_character_map(step["precompiled_charsmap"]);
  if (type == "Strip") return Strip{step["strip_left"].flag(true), step["strip_right"].flag(true)};
  if (type == "Prepend") return Prepend{bounded_string(step["prepend"], kReplacementByteLimit)};
  if (type == "Replace")
    return Replace{read_pattern(step["pattern"]), bounded_string(step["content"], kReplacementByteLimit)};
  return choose<NormalForm>(step["type"], {{"NFC", {.composed = true, .compatibility = false}},
                                           {"NFD", {.composed = false, .compatibility = false}},
                                           {"NFKC", {.composed = true, .compatibility = true}},
                                           {"NFKD", {.composed = false, .compatibility = true}}});
}

Split::Behavior read_behavior(const JsonField& field) {
  using enum Split::Behavior;
  return choose<Split::Behavior>(field, {{"Removed", kRemoved},
                                         {"Isolated", kIsolated},
                                         {"MergedWithPrevious", kMergedWithPrevious},
                                         {"MergedWithNext", kMergedWithNext},
                                         {"Contiguous", kContiguous}});
}

MarkSpaces read_metaspace(const JsonField& step) {
  using enum MarkSpaces::Prefix;
  MarkSpaces mark{step["replacement"].character(),
                  step["add_prefix_space"].flag(true) ? kEveryPiece : kNever};
  if (mark.prefix != kNever && step["prepend_scheme"].present()) {
    mark.prefix = choose<MarkSpaces::Prefix>(
        step["prepend_scheme"], {{"never", kNever}, {"first", kFirstPiece}, {"always", kEveryPiece}});
  }
  return mark;
}

std::vector<PreTokenizer> read_pre_tokenizers(const JsonField& component) {
  using enum Split::Behavior;
  std::vector<PreTokenizer> steps;
  bool spelled = false;
  for (const JsonField& step : steps_of(component, "pretokenizers")) {
    const std::string& type = step["type"].string();
    if (type == "Split") {
      steps.emplace_back(
          Split{read_pattern(step["pattern"]), read_behavior(step["behavior"]), step["invert"].flag(false)});
    } else if (type == "Digits") {
      steps.emplace_back(Split{is_number, step["individual_digits"].flag(false) ? kIsolated : kContiguous});
    } else if (type == "Punctuation") {
      steps.emplace_back(
          Split{is_punctuation, step["behavior"].present() ? read_behavior(step["behavior"]) : kIsolated});
    } else if (type == "WhitespaceSplit") {
      steps.emplace_back(Split{is_whitespace, kRemoved});
    } else if (type == "Metaspace") {
      const MarkSpaces mark = read_metaspace(step);
      steps.emplace_back(mark);
      if (step["split"].flag(true)) steps.emplace_back(Split{mark.marker, kMergedWithNext});
    } else if (type == "ByteLevel") {
      // Each would double the text.
      if (std::exchange(spelled, true)) step["type"].refuse("is not supported twice");
      append_byte_level(steps, step["add_prefix_space"].flag(true), step["use_regex"].flag(true));
    } else {
      refuse_unsupported(step["type"]);
    }
  }
  return steps;
}

std::unique_ptr<const WordModel> read_unigram(const JsonField& model, const JsonDocument& document) {
  if (document.scores.empty()) model["vocab"].refuse("must be a list of pieces and their scores");
  UnigramOptions options{.byte_fallback = model["byte_fallback"].flag(false)};
  if (model["unk_id"].present()) options.unknown_id = model["unk_id"].integer();
  if (options.unknown_id >= std::ssize(document.scores)) model["unk_id"].refuse("is not in the vocabulary");
  return std::make_unique<Unigram>(document.spellings, document.scores, Vocabulary(document.spellings),
                                   options);
}

std::unique_ptr<const WordModel> read_bpe(const JsonField& model, JsonDocument& document) {
  if (!model["merges"].present() || !model["merges"].items().empty())
    model.refuse("is not BPE, as it has no merges");
  if (!document.scores.empty()) model["vocab"].refuse("must be an object");
  if (model["dropout"].present() && !model["dropout"].is_zero()) refuse_unsupported(model["dropout"]);
  for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (model[affix].present() && !model[affix].string().empty()) refuse_unsupported(model[affix]);
  }
  BpeOptions options{.fuse_unknown = model["fuse_unk"].flag(false),
                     .byte_fallback = model["byte_fallback"].flag(false),
                     .ignore_merges = model["ignore_merges"].flag(false)};
  if (model["unk_token"].present()) options.unknown_token = model["unk_token"].string();
  return std::make_unique<Bpe>(Vocabulary(std::move(document.spellings), std::move(document.ids)),
                               document.merge_halves, options);
}

std::unique_ptr<const WordModel> read_model(JsonDocument& document) {
  const JsonField model = document.root()["model"];
  if (!model.present()) model.refuse("is missing");
  // Old files leave the type out.
  const bool is_unigram = model["type"].present()
                              ? choose<bool>(model["type"], {{"Unigram", true}, {"BPE", false}})
                              : !document.scores.empty();
  return is_unigram ? read_unigram(model, document) : read_bpe(model, document);
}

std::vector<int32_t> id_of_pair(const JsonField& token) {
  const std::vector<JsonField> pair = token.items();
  if (pair.size() != 2) token.refuse("must be a token and its id");
  return {pair[1].integer()};
}

void read_template(const JsonField& step, Definition& definition) {
  int texts = 0;
  for (const JsonField& item : step["single"].items()) {
    if (item["Sequence"].present()) {
      if (item["Sequence"]["id"].string() != "A") refuse_unsupported(item["Sequence"]["id"]);
      ++texts;
      continue;
    }
    const JsonField token = step["special_tokens"][item["SpecialToken"]["id"].string()];
    if (!token.present()) item["SpecialToken"]["id"].refuse("is not in special_tokens");
    std::vector<int32_t>& ids = texts == 0 ? definition.leading_ids : definition.trailing_ids;
    for (const JsonField& id : token["ids"].items()) ids.push_back(id.integer());
    if (token["ids"].items().empty() || ids.size() > kTemplateIdLimit) {
      step["single"].refuse(fmt::format("must add from 1 to {} ids for a special token", kTemplateIdLimit));
    }
  }
  if (texts != 1) step["single"].refuse("must hold the text once");
}

void read_post_processor(const JsonField& component, Definition& definition) {
  bool templated = false;
  for (const JsonField& step : steps_of(component, "processors")) {
    const std::string& type = step["type"].string();
    if (type == "ByteLevel") continue;  // It changes offsets, never ids.
    if (type != "TemplateProcessing" && type != "RobertaProcessing") refuse_unsupported(step["type"]);
    if (std::exchange(templated, true)) step["type"].refuse("is not supported twice");
    if (type == "TemplateProcessing") {
      read_template(step, definition);
    } else {
      definition.leading_ids = id_of_pair(step["cls"]);
      definition.trailing_ids = id_of_pair(step["sep"]);
    }
  }
}

DecodingRules read_decoder(const JsonField& component) {
  if (!component.present()) return {.separator = " "};
  // A stream can be decoded when the steps come in this order, each stage at most once.
  enum Stage { kStart, kMarkers, kBytes, kFuse, kStrip };
  DecodingRules rules;
  Stage reached = kStart;
  for (const JsonField& step : steps_of(component, "decoders")) {
    const std::string& type = step["type"].string();
    const auto stage = choose<Stage>(step["type"], {{"Replace", kMarkers},
                                                    {"Metaspace", kMarkers},
                                                    {"ByteLevel", kBytes},
                                                    {"ByteFallback", kBytes},
                                                    {"Fuse", kFuse},
                                                    {"Strip", kStrip}});
    if (stage <= reached || (stage == kStrip && reached != kFuse))
      step["type"].refuse("is not supported at this place");
    reached = stage;
    if (type == "Replace") {
      if (step["pattern"]["Regex"].present()) refuse_unsupported(step["pattern"]["Regex"]);
      rules.marker = read_literal(step["pattern"]);
      rules.marker_text = bounded_string(step["content"], kReplacementByteLimit);
    } else if (type == "Metaspace") {
      const MarkSpaces mark = read_metaspace(step);
      rules.marker = mark.marker;
      rules.marker_text = ' ';
      rules.first_token_drops_markers = mark.prefix != MarkSpaces::Prefix::kNever;
    } else if (stage == kBytes) {
      rules.bytes =
          type == "ByteLevel" ? DecodingRules::Bytes::kByteLevel : DecodingRules::Bytes::kByteFallback;
    } else if (stage == kStrip) {
      if (step["start"].integer() > 1 || step["stop"].integer() > 0)
        step.refuse("may strip only one leading character");
      if (step["start"].integer() == 1) rules.stripped_prefix = step["content"].character();
    }
  }
  return rules;
}

}  // namespace

Definition read_tokenizer_json(const std::filesystem::path& file) {
  Definition definition;
  AddedTokenList added = naming_file(file, [&] {
    JsonDocument document(file);
    const JsonField root = document.root();
    definition.model = read_model(document);
    for (const JsonField& step : steps_of(root["normalizer"], "normalizers"))
      definition.normalizers.push_back(read_normalizer(step));
    definition.pre_tokenizers = read_pre_tokenizers(root["pre_tokenizer"]);
    read_post_processor(root["post_processor"], definition);
    definition.decoding = read_decoder(root["decoder"]);
    AddedTokenList list(definition.model->vocabulary());
    list.read_list(root["added_tokens"]);
    return list;
  });
  added.read_side_files(file.parent_path());
  definition.added_tokens = added.tokens();
  return definition;
}

}  // namespace shardwise::text
