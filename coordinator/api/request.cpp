#include "coordinator/api/request.h"

#include <algorithm>

#include "coordinator/api/decoding_rules.h"
#include "coordinator/api/field_checks.h"
#include "coordinator/api/settings.h"

namespace shardwise::coordinator {
namespace {

using nlohmann::json;

constexpr double kLongestTimeoutSeconds = 1e9;
// A prompt up to this size is always tokenised whole, so that an error can give its exact length.
constexpr size_t kWholePromptBytes = 1 << 20;
// The memory that text::StopStrings takes for each byte of its strings.
constexpr uint64_t kMatcherBytesPerByte = 17;

LengthRules resolve_length_rules(const Settings& settings) {
  LengthRules rules{.max_new_tokens = settings.integer("max_new_tokens", 0),
                    .min_new_tokens = settings.integer("min_new_tokens", 0),
                    .max_length = settings.integer("max_length", 1),
                    .min_length = settings.integer("min_length", 0).value_or(0)};
  rules.maximum_is_requested = settings.requested(rules.max_new_tokens ? "max_new_tokens" : "max_length");
  if (const json* truncate = settings.find("truncate")) {
    rules.truncate_to_fit = *truncate == true;
    if (truncate->is_number()) rules.truncate_to = settings.integer("truncate", 1);
  }
  return rules;
}

// Stops at a prefix of `text` if that already has more than `enough` tokens, and then sets `is_partial`.
std::vector<int32_t> encode_enough(const text::Tokenizer& tokenizer, std::string_view text, size_t enough,
                                   bool& is_partial) {
  for (size_t bytes = kWholePromptBytes; bytes < text.size() && enough < text.size(); bytes *= 4) {
    size_t cut = bytes;
    while ((text[cut] & 0xC0) == 0x80) --cut;  // Back to the start of a character.
    std::vector<int32_t> tokens = tokenizer.encode(text.substr(0, cut));
    is_partial = tokens.size() > enough;
    if (is_partial) return tokens;
  }
  return tokenizer.encode(text);
}

bool is_models_end_token(const Settings& settings, int32_t token) {
  const json ends = settings.defaults().fields.value("eos_token_id", json::array());
  return std::find(ends.begin(), ends.end(), token) != ends.end();
}

std::vector<int32_t> read_input(const Settings& settings, const text::Tokenizer* tokenizer, size_t enough,
                                LengthRules& rules) {
  const json* prompt = settings.find("prompt");
  if ((prompt != nullptr) == settings.requested("input_ids")) {
    refuse("a request needs exactly one of prompt and input_ids");
  }
  if (prompt == nullptr) {
    std::vector<int32_t> tokens = settings.tokens("input_ids");
    rules.trailing_special_tokens = !tokens.empty() && is_models_end_token(settings, tokens.back()) ? 1 : 0;
    return tokens;
  }
  if (tokenizer == nullptr) refuse("prompt needs a tokenizer, and this cluster has none: send input_ids");
  rules.trailing_special_tokens = tokenizer->trailing_special_tokens();
  return encode_enough(*tokenizer, prompt->get_ref<const std::string&>(), enough, rules.input_is_partial);
}

void resolve_stop_strings(const Settings& settings, const Limits& limits, GenerateRequest& request) {
  const json* stop = settings.find("stop");
  if (stop == nullptr || stop->empty()) return;
  if (stop->size() > limits.stop_strings) {
    refuse("stop has {} strings, over {}", stop->size(), describe_limit(limits, &Limits::stop_strings));
  }
  std::vector<std::string> strings;
  for (const json& item : *stop) {
    const size_t bytes = strings.emplace_back(item.get<std::string>()).size();
    if (bytes == 0) refuse("{} has an empty string", settings.label("stop"));
    if (bytes > limits.stop_string_bytes) {
      refuse("stop has a string of {} bytes, over {}", bytes,
             describe_limit(limits, &Limits::stop_string_bytes));
    }
    request.bytes += bytes * kMatcherBytesPerByte;
  }
  request.stop_strings = std::make_shared<const text::StopStrings>(strings);
}

// All but the input, which is the costly part and so is read last.
GenerateRequest resolve_request(const Settings& settings, const Limits& limits) {
  GenerateRequest request{.length_rules = resolve_length_rules(settings)};
  wire::Job& job = request.job;
  job.decoding = resolve_decoding(settings, limits);
  job.output_count = resolve_output_count(settings, job.decoding, limits);
  request.stream = settings.flag("stream") && job.decoding.num_beams == 1;
  if (request.length_rules.max_new_tokens == 0 && !job.decoding.prompt_logprobs) {
    refuse("{} must be at least 1, unless prompt_logprobs is true", settings.label("max_new_tokens"));
  }
  if (const auto seconds = settings.number("timeout", 0, kLongestTimeoutSeconds)) {
    if (*seconds == 0) refuse("timeout must be above 0; leave it out to wait without a limit");
    request.timeout = std::chrono::duration<double>(*seconds);
  }
  resolve_stop_strings(settings, limits, request);
  job.wants_partial_output = request.stream || request.stop_strings != nullptr;
  return request;
}

uint64_t job_bytes(const wire::Job& job) {
  const wire::Decoding& decoding = job.decoding;
  const size_t tokens = job.source.size() + job.prompt.size() + decoding.end_tokens.size() +
                        decoding.suppress_tokens.size() + decoding.begin_suppress_tokens.size();
  uint64_t bytes = tokens * sizeof(int32_t) + decoding.logit_bias.size() * sizeof(wire::TokenBias);
  for (const auto& word : decoding.bad_words)
    bytes += sizeof(std::vector<int32_t>) + word.size() * sizeof(int32_t);
  return bytes;
}

}  // namespace

RequestParser::RequestParser(ServedModel model, const Limits& limits, bool load_tokenizer)
    : model_(std::move(model)),
      limits_(limits),
      defaults_(std::make_unique<ModelDefaults>(load_model_defaults(model_.folder, model_.vocabulary_size))) {
  if (model_.source_length > 0 && !defaults_->decoder_start_token) {
    throw std::runtime_error(fmt::format("{}: it needs a decoder_start_token_id within the vocabulary",
                                         (model_.folder / defaults_->file_name).string()));
  }
  if (load_tokenizer) {
    tokenizer_.emplace(model_.folder);
  }
}

RequestParser::~RequestParser() = default;

ParsedRequest RequestParser::parse(std::string_view message) const {
  try {
    return parse_or_throw(message);
  } catch (const RequestError& error) {
    return error;
  } catch (const std::exception& error) {
    return RequestError(ErrorCode::kInternal, fmt::format("the request could not be read: {}", error.what()));
  }
}

ParsedRequest RequestParser::parse_or_throw(std::string_view message) const {
  const json fields = parse_request_fields(message);
  const Settings settings(fields, *defaults_, model_.vocabulary_size);
  const json type = fields.value("type", json("generate"));
  const wire::Room room{.longest_sequence = model_.context_length, .longest_source = model_.source_length};
  if (type == "tokenize") {
    LengthRules rules = resolve_length_rules(settings);
    std::vector<int32_t> tokens = read_input(settings, tokenizer(), SIZE_MAX, rules);
    truncate_input(rules, kept_input_length(rules, tokens.size(), /*beams=*/1, room), tokens);
    return TokenizedPrompt{std::move(tokens)};
  }
  if (type != "generate") {
    refuse("unknown type {}: it is one of generate, cancel, tokenize and status", excerpt(type));
  }

  GenerateRequest request = resolve_request(settings, limits_);
  if (request.stop_strings && !tokenizer_) {
    refuse("{} needs a tokenizer, and this cluster has none", settings.label("stop"));
  }
  wire::Job& job = request.job;
  const bool has_encoder = model_.source_length > 0;
  if (has_encoder && job.decoding.prompt_logprobs) {
    refuse(
        "prompt_logprobs cannot be had from this model: its encoder reads the input, and predicts none of "
        "it");
  }
  if (has_encoder) job.prompt = {*defaults_->decoder_start_token};
  std::vector<int32_t>& input = has_encoder ? job.source : job.prompt;
  // Twice what fits, so that the tokens which a cut has disturbed are far from those that truncation keeps.
  const size_t enough = size_t{2} * std::max(model_.context_length, model_.source_length);
  input = read_input(settings, tokenizer(), enough, request.length_rules);
  if (input.empty()) refuse("the prompt is empty: it needs at least one token");

  const Lengths lengths = resolve_lengths(request.length_rules, job, room, limits_);
  truncate_input(request.length_rules, lengths.input, input);
  request.length_rules.input_is_partial = false;
  if (const int32_t highest = std::ranges::max(input); highest >= model_.vocabulary_size) {
    refuse("the prompt has token {}, which the tokenizer knows but the model's vocabulary of {} lacks",
           highest, model_.vocabulary_size);
  }
  request.least_room = lengths.least_room;
  request.bytes += job_bytes(job);
  return request;
}

}  // namespace shardwise::coordinator
