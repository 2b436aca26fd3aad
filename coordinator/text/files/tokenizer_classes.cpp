#include "coordinator/text/files/tokenizer_classes.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <stdexcept>

#include "coordinator/text/encoding/bpe.h"
#include "coordinator/text/encoding/unigram.h"
#include "coordinator/text/files/added_token_files.h"
#include "coordinator/text/files/merge_list.h"
#include "coordinator/text/files/naming_file.h"
#include "coordinator/text/files/sentencepiece_model.h"
#include "coordinator/text/files/tokenizer_config.h"

namespace shardwise::text {
namespace {

using Path = std::filesystem::path;
using Algorithm = SentencePieceModel::Algorithm;
using Kind = SentencePieceModel::Kind;
using Entries = std::vector<SentencePieceModel::Entry>;
using enum SpecialTokens::Role;

constexpr const char* kSpaceMarker = "▁";
constexpr const char* kEndOfText = "<|endoftext|>";
constexpr std::string_view kQwenWords =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|)"
    R"(\s+(?!\S)|\s+)";

StringList pieces_of(const Entries& entries) {
  StringList pieces;
  for (const auto& entry : entries) pieces.push_back(entry.piece);
  return pieces;
}

std::unique_ptr<Unigram> make_unigram(const Entries& entries, Vocabulary vocabulary, UnigramOptions options) {
  std::vector<double> scores;
  for (const auto& entry : entries) scores.push_back(entry.score);
  return std::make_unique<Unigram>(pieces_of(entries), scores, std::move(vocabulary), options);
}

// Control pieces are special tokens, and those that the user defined are cut out of the text whole.
std::vector<AddedToken> whole_pieces(const Entries& entries) {
  std::vector<AddedToken> tokens;
  for (const auto& [piece, score, kind] : entries) {
    if (kind == Kind::kControl || kind == Kind::kUserDefined)
      tokens.push_back({.content = piece, .special = kind == Kind::kControl});
  }
  return tokens;
}

Vocabulary read_vocabulary(const Path& file) {
  return naming_file(file, [&] {
    JsonDocument document(file, JsonDocument::Layout::kVocabulary);
    return Vocabulary(std::move(document.spellings), std::move(document.ids));
  });
}

// Each public function reads the folder as one class does, and may be called once.
class ClassReader {
 public:
  ClassReader(Path folder, ClassOptions options) : folder_(std::move(folder)), options_(std::move(options)) {}

  Definition t5() {
    definition_.pre_tokenizers = {Split{is_whitespace, Split::Behavior::kRemoved}};
    return unigram([&](Entries& entries) {
      for (int32_t index = options_.extra_ids - 1; index >= 0; --index)
        entries.push_back({fmt::format("<extra_id_{}>", index), 0, Kind::kControl});
    });
  }

  // Masks and reserved tokens come after the first two pieces, and push the others up by `offset`.
  Definition pegasus() {
    constexpr float kReservedScore = -100;
    Definition definition = unigram([&](Entries& entries) {
      Entries inserted = {{"<mask_1>", 0, Kind::kControl}, {"<mask_2>", 0, Kind::kControl}};
      for (int32_t index = 2; index < options_.offset; ++index)
        inserted.push_back({fmt::format("<unk_{}>", index), kReservedScore, Kind::kControl});
      if (entries.size() < 2) throw std::runtime_error("the model has only one piece");
      for (auto& entry : entries) {
        if (entry.kind == Kind::kUserDefined) entry.kind = Kind::kNormal;  // such as <n>
      }
      entries.insert(entries.begin() + 2, inserted.begin(), inserted.end());
    });
    definition.normalizers.emplace_back(Replace{Regex(" {2,}"), " "});
    return definition;
  }

  Definition llama() {
    using enum MarkSpaces::Prefix;
    const Path file = folder_ / "tokenizer.model";
    const SpecialTokens special(folder_, {{kBegin, "<s>"}, {kEnd, "</s>"}, {kUnknown, "<unk>"}});
    add_tokens(special, naming_file(file, [&] {
                 const SentencePieceModel model(file, Algorithm::kBpe);
                 Vocabulary vocabulary(pieces_of(model.entries));
                 const StringList merge_halves = model.merge_halves(vocabulary);
                 definition_.model = std::make_unique<Bpe>(
                     std::move(vocabulary), merge_halves,
                     BpeOptions{.unknown_token = "<unk>", .fuse_unknown = true, .byte_fallback = true});
                 return whole_pieces(model.entries);
               }));
    put_around_text(special, /*begins_by_default=*/true);
    const bool prefixes = options_.add_prefix_space.value_or(true);
    const MarkSpaces::Prefix prefix = options_.legacy ? kEveryPiece : kFirstPiece;
    definition_.pre_tokenizers = {MarkSpaces{kSpaceMarker, prefixes ? prefix : kNever}};
    definition_.decoding = {.marker = kSpaceMarker,
                            .marker_text = " ",
                            .bytes = DecodingRules::Bytes::kByteFallback,
                            .stripped_prefix = prefixes ? " " : ""};
    return std::move(definition_);
  }

  // The one class that runs SentencePiece itself. vocab.json numbers the pieces, so target.spm, which only
  // cuts up training labels, is not needed.
  Definition marian() {
    const SpecialTokens special(folder_, {{kEnd, "</s>"}, {kUnknown, "<unk>"}, {kPadding, "<pad>"}});
    Vocabulary vocabulary = read_vocabulary(folder_ / "vocab.json");
    const int32_t unknown_id = vocabulary.find(special.by_role.at(kUnknown).content);
    if (unknown_id == kAbsent)
      throw std::runtime_error((folder_ / "vocab.json").string() + ": the unk_token is missing");
    const Path file = folder_ / "source.spm";
    naming_file(file, [&] {
      SentencePieceModel model(file, Algorithm::kUnigram);
      std::erase_if(model.entries, [](const auto& entry) {
        return entry.kind != Kind::kNormal && entry.kind != Kind::kUserDefined;
      });
      definition_.model = make_unigram(
          model.entries, std::move(vocabulary),
          {.unknown_id = unknown_id, .byte_fallback = model.byte_fallback, .sums_in_fp32 = true});
      std::vector<Normalizer>& steps = definition_.normalizers;
      steps.emplace_back(CharacterMap(model.character_map, CharacterMap::Matching::kLongest));
      if (model.removes_extra_spaces) steps.emplace_back(Replace{Regex(R"(\A +| (?= |\z))"), ""});
      if (model.adds_leading_space) steps.emplace_back(Prepend{" "});
      if (model.byte_fallback) definition_.decoding.bytes = DecodingRules::Bytes::kByteFallback;
    });
    add_tokens(special);
    definition_.trailing_ids = {id_of(special, kEnd)};
    definition_.unknown_language_id = unknown_id;
    definition_.pre_tokenizers = {MarkSpaces{kSpaceMarker, MarkSpaces::Prefix::kNever}};
    if (options_.separate_vocabs)
      definition_.output_vocabulary = read_vocabulary(folder_ / "target_vocab.json");
    definition_.decoding.marker = kSpaceMarker;
    definition_.decoding.marker_text = " ";
    definition_.decoding.spaces.trims = true;
    return std::move(definition_);
  }

  Definition gpt2() {
    const SpecialTokens special(folder_, {{kBegin, kEndOfText}, {kEnd, kEndOfText}, {kUnknown, kEndOfText}});
    byte_level_bpe(special);
    put_around_text(special, /*begins_by_default=*/false);
    return std::move(definition_);
  }

  Definition bart() {
    const SpecialTokens special(folder_, {{kBegin, "<s>"},
                                          {kEnd, "</s>"},
                                          {kUnknown, "<unk>"},
                                          {kSeparator, "</s>"},
                                          {kPadding, "<pad>"},
                                          {kClass, "<s>"},
                                          {kMask, "<mask>"}});
    byte_level_bpe(special);
    definition_.leading_ids = {id_of(special, kClass)};
    definition_.trailing_ids = {id_of(special, kSeparator)};
    return std::move(definition_);
  }

  Definition qwen2() {
    byte_level_bpe(SpecialTokens(folder_, {{kEnd, kEndOfText}, {kUnknown, kEndOfText}}));
    definition_.normalizers = {NormalForm{.composed = true, .compatibility = false}};
    definition_.pre_tokenizers = {Split{Regex(kQwenWords)}};
    append_byte_level(definition_.pre_tokenizers, options_.add_prefix_space.value_or(false),
                      /*splits_words=*/false);
    return std::move(definition_);
  }

 private:
  // From spiece.model, after `arrange` has put the class's own tokens among its entries.
  Definition unigram(const std::function<void(Entries&)>& arrange) {
    const Path file = folder_ / "spiece.model";
    const SpecialTokens special(folder_, {{kEnd, "</s>"}, {kUnknown, "<unk>"}, {kPadding, "<pad>"}});
    add_tokens(
        special, naming_file(file, [&] {
          SentencePieceModel model(file, Algorithm::kUnigram);
          Entries& entries = model.entries;
          arrange(entries);
          const auto unknown = std::ranges::find(entries, Kind::kUnknown, &Entries::value_type::kind);
          if (unknown == entries.end()) throw std::runtime_error("the model has no unknown piece");
          definition_.model = make_unigram(entries, Vocabulary(pieces_of(entries)),
                                           {.unknown_id = static_cast<int32_t>(unknown - entries.begin())});
          definition_.normalizers = {CharacterMap(model.character_map, CharacterMap::Matching::kByGrapheme)};
          return whole_pieces(entries);
        }));
    definition_.trailing_ids = {id_of(special, kEnd)};
    definition_.pre_tokenizers.emplace_back(MarkSpaces{kSpaceMarker});
    definition_.pre_tokenizers.emplace_back(Split{kSpaceMarker, Split::Behavior::kMergedWithNext});
    definition_.decoding = {.marker = kSpaceMarker, .marker_text = " ", .first_token_drops_markers = true};
    return std::move(definition_);
  }

  // From vocab.json and merges.txt.
  void byte_level_bpe(const SpecialTokens& special) {
    Vocabulary vocabulary = read_vocabulary(folder_ / "vocab.json");
    const Path file = folder_ / "merges.txt";
    definition_.model = naming_file(file, [&] {
      return std::make_unique<Bpe>(std::move(vocabulary), read_merge_list(file), BpeOptions());
    });
    add_tokens(special);
    append_byte_level(definition_.pre_tokenizers, options_.add_prefix_space.value_or(false),
                      /*splits_words=*/true);
    definition_.decoding.bytes = DecodingRules::Bytes::kByteLevel;
  }

  void add_tokens(const SpecialTokens& special, const std::vector<AddedToken>& of_model = {}) {
    AddedTokenList list(definition_.model->vocabulary());
    list.read_side_files(folder_);
    naming_file(folder_, [&] {
      for (const AddedToken& token : special.all()) list.add(token);
      for (const AddedToken& token : of_model) list.add(token);
    });
    definition_.added_tokens = list.tokens();
    for (const auto& [role, token] : special.by_role) {
      if (AddedToken* const added = find_added(token.content)) added->special = true;
    }
  }

  AddedToken* find_added(const std::string& content) {
    const auto found = std::ranges::find(definition_.added_tokens, content, &AddedToken::content);
    return found == definition_.added_tokens.end() ? nullptr : &*found;
  }

  int32_t id_of(const SpecialTokens& special, SpecialTokens::Role role) {
    const AddedToken* const token = find_added(special.by_role.at(role).content);
    if (token == nullptr) {
      throw std::runtime_error(folder_.string() +
                               ": the special token that goes before or after each text is empty");
    }
    return token->id;
  }

  void put_around_text(const SpecialTokens& special, bool begins_by_default) {
    if (options_.add_bos_token.value_or(begins_by_default))
      definition_.leading_ids = {id_of(special, kBegin)};
    if (options_.add_eos_token) definition_.trailing_ids = {id_of(special, kEnd)};
  }

  Path folder_;
  ClassOptions options_;
  Definition definition_;
};

// "T5TokenizerFast" is "t5", as its model type is.
std::string family_of(std::string class_name) {
  for (char& letter : class_name) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  return class_name.substr(0, class_name.find("tokenizer"));
}

}  // namespace

Definition read_by_tokenizer_class(const Path& folder) {
  static const std::map<std::string, Definition (ClassReader::*)()> readers = {
      {"t5", &ClassReader::t5},         {"mt5", &ClassReader::t5},      {"pegasus", &ClassReader::pegasus},
      {"marian", &ClassReader::marian}, {"llama", &ClassReader::llama}, {"mistral", &ClassReader::llama},
      {"gpt2", &ClassReader::gpt2},     {"bart", &ClassReader::bart},   {"roberta", &ClassReader::bart},
      {"qwen2", &ClassReader::qwen2},   {"qwen3", &ClassReader::qwen2}};
  const ClassOptions options(folder);
  const auto found = readers.find(family_of(options.class_name));
  if (found == readers.end()) {
    throw std::runtime_error(fmt::format(
        "{} is missing, and Shardwise cannot do without it for the tokenizer_class or model_type {}. "
        "transformers can write it: AutoTokenizer.from_pretrained(MODEL).save_pretrained(FOLDER)",
        (folder / "tokenizer.json").string(), quote(options.class_name)));
  }
  try {
    return (ClassReader(folder, options).*found->second)();
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{} is missing, and in its place: {}",
                                         (folder / "tokenizer.json").string(), error.what()));
  }
}

}  // namespace shardwise::text
