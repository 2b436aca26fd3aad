#include "coordinator/api/model_defaults.h"

#include <fstream>
#include <optional>

#include "coordinator/api/field_checks.h"
#include "coordinator/api/request_error.h"

namespace shardwise::coordinator {
namespace {

using nlohmann::json;

enum class Applies : uint8_t { kAlways, kWhenGreedy, kWhenSampling };

struct UnsupportedRule {
  const char* name;
  Applies applies;
  std::optional<double> neutral;  // The value at which it changes nothing.
};

constexpr UnsupportedRule kUnsupportedRules[] = {
    {"constraints", Applies::kAlways},
    {"dola_layers", Applies::kAlways},
    {"encoder_no_repeat_ngram_size", Applies::kAlways, 0},
    {"encoder_repetition_penalty", Applies::kAlways, 1},
    {"exponential_decay_length_penalty", Applies::kAlways},
    {"force_words_ids", Applies::kAlways},
    {"guidance_scale", Applies::kAlways, 1},
    {"max_time", Applies::kAlways},
    {"sequence_bias", Applies::kAlways},
    {"token_healing", Applies::kAlways},
    {"watermarking_config", Applies::kAlways},
    {"penalty_alpha", Applies::kWhenGreedy, 0},
    {"epsilon_cutoff", Applies::kWhenSampling, 0},
    {"eta_cutoff", Applies::kWhenSampling, 0},
    {"top_h", Applies::kWhenSampling},
    {"typical_p", Applies::kWhenSampling, 1},
};

constexpr const char* kTokenFields[] = {"eos_token_id", "suppress_tokens", "begin_suppress_tokens",
                                        "forced_bos_token_id", "forced_eos_token_id"};

const json* find_checked(const json& file, std::string_view name, FieldKind kind) {
  const auto value = file.find(name);
  if (value == file.end() || value->is_null()) return nullptr;
  check_kind(name, kind, *value);
  return &*value;
}

// Files name tokens that the model cannot produce (-1, or those of a larger vocabulary), to no effect.
json tokens_in_vocabulary(const json& tokens, int32_t vocabulary_size) {
  json kept = json::array();
  for (const json& token : tokens) {
    if (token >= 0 && token < vocabulary_size) kept.push_back(token);
  }
  return kept;
}

std::optional<int32_t> find_token(const json& file, std::string_view name, int32_t vocabulary_size) {
  const json* value = find_checked(file, name, FieldKind::kTokens);
  const json tokens = value == nullptr ? json() : tokens_in_vocabulary(*value, vocabulary_size);
  return tokens.empty() ? std::nullopt : std::optional(tokens.front().get<int32_t>());
}

void read_special_tokens(const json& file, int32_t vocabulary_size, ModelDefaults& defaults) {
  const std::optional<int32_t> bos = find_token(file, "bos_token_id", vocabulary_size);
  const std::optional<int32_t> pad = find_token(file, "pad_token_id", vocabulary_size);
  const std::optional<int32_t> start = find_token(file, "decoder_start_token_id", vocabulary_size);
  // transformers gives up after the second. The families that have neither all start with their pad token.
  defaults.decoder_start_token = start ? start : bos ? bos : pad;
  if (pad) defaults.fields["pad_token_id"] = *pad;
  // The old spelling, of BART's first releases.
  const json* forces_bos = find_checked(file, "force_bos_token_to_be_generated", FieldKind::kBoolean);
  if (forces_bos != nullptr && *forces_bos == true && bos) defaults.fields["forced_bos_token_id"] = *bos;
}

void find_unsupported_rules(const json& file, ModelDefaults& defaults) {
  for (const UnsupportedRule& rule : kUnsupportedRules) {
    const auto value = file.find(rule.name);
    if (value == file.end() || value->empty() || *value == false) continue;
    if (rule.neutral && *value == *rule.neutral) continue;
    const std::string setting = fmt::format("{} = {}", rule.name, excerpt(*value));
    if (rule.applies != Applies::kWhenSampling) defaults.unsupported_when_greedy = setting;
    if (rule.applies != Applies::kWhenGreedy) defaults.unsupported_when_sampling = setting;
  }
}

ModelDefaults read_defaults(const std::filesystem::path& path, int32_t vocabulary_size) {
  std::ifstream stream(path);
  if (!stream) throw std::runtime_error("it cannot be read");
  const json file = json::parse(stream);
  if (!file.is_object()) throw std::runtime_error("it is not a JSON object");

  ModelDefaults defaults{.file_name = path.filename()};
  for (const RequestField& field : request_fields()) {
    if (!field.has_model_default) continue;
    if (const json* value = find_checked(file, field.name, field.kind)) defaults.fields[field.name] = *value;
  }
  if (const json* stop = find_checked(file, "stop_strings", FieldKind::kStrings))
    defaults.fields["stop"] = *stop;
  for (const char* name : kTokenFields) {
    if (const json* tokens = find_checked(file, name, FieldKind::kTokens)) {
      defaults.fields[name] = tokens_in_vocabulary(*tokens, vocabulary_size);
    }
  }
  if (const json* value = find_checked(file, "renormalize_logits", FieldKind::kBoolean))
    defaults.fields["renormalize_logits"] = *value;
  read_special_tokens(file, vocabulary_size, defaults);
  find_unsupported_rules(file, defaults);
  return defaults;
}

}  // namespace

ModelDefaults load_model_defaults(const std::filesystem::path& folder, int32_t vocabulary_size) {
  std::filesystem::path path = folder / "generation_config.json";
  if (!std::filesystem::exists(path)) path = folder / "config.json";
  try {
    return read_defaults(path, vocabulary_size);
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt::format("{}: {}", path.string(), error.what()));
  }
}

}  // namespace shardwise::coordinator
