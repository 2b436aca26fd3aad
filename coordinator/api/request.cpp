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

std::vector<int32_t> read_prompt(const Settings& settings, const text::Tokenizer& tokenizer, size_t enough,
                                 LengthRules& rules) {
  const json* prompt = settings.find("prompt");
  if ((prompt != nullptr) == settings.requested("input_ids")) {
    refuse("a request needs exactly one of prompt and input_ids");
  }
  if (prompt == nullptr) return settings.tokens("input_ids");
  rules.trailing_special_tokens = tokenizer.trailing_special_tokens();
  return encode_enough(tokenizer, prompt->get_ref<const std::string&>(), enough, rules.prompt_is_partial);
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

// All but the prompt, which is the costly part and so is read last.
GenerateRequest resolve_request(const Settings& settings, const Limits& limits) {
  GenerateRequest request{.length_rules = resolve_length_rules(settings), .stream = settings.flag("stream")};
  wire::Job& job = request.job;
  job.decoding = resolve_decoding(settings, limits);
  job.output_count = resolve_output_count(settings, job.decoding.do_sample, limits);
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
  uint64_t bytes = (job.prompt.size() + decoding.end_tokens.size()) * sizeof(int32_t) +
                   decoding.logit_bias.size() * sizeof(wire::TokenBias);
  for (const auto& word : decoding.bad_words)
    bytes += sizeof(std::vector<int32_t>) + word.size() * sizeof(int32_t);
  return bytes;
}

}  // namespace

RequestParser::RequestParser(ServedModel model, const Limits& limits)
    : model_(std::move(model)),
      limits_(limits),
      defaults_(std::make_unique<ModelDefaults>(load_model_defaults(model_.folder, model_.vocabulary_size))),
      tokenizer_(model_.folder) {}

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
  if (type == "tokenize") {
    LengthRules rules = resolve_length_rules(settings);
    std::vector<int32_t> tokens = read_prompt(settings, tokenizer_, SIZE_MAX, rules);
    truncate_prompt(rules, kept_prompt_length(rules, tokens.size(), model_.context_length), tokens);
    return TokenizedPrompt{std::move(tokens)};
  }
  if (type != "generate") {
    refuse("unknown type {}: it is one of generate, cancel, tokenize and status", excerpt(type));
  }

  GenerateRequest request = resolve_request(settings, limits_);
  std::vector<int32_t>& prompt = request.job.prompt;
  // Twice the context, so that the tokens which a cut has disturbed are far from those that truncation keeps.
  prompt = read_prompt(settings, tokenizer_, size_t{2} * model_.context_length, request.length_rules);
  if (prompt.empty()) refuse("the prompt is empty: it needs at least one token");

  const Lengths lengths = resolve_lengths(request.length_rules, request.job, model_.context_length, limits_);
  truncate_prompt(request.length_rules, lengths.prompt, prompt);
  request.length_rules.prompt_is_partial = false;
  if (const int32_t highest = std::ranges::max(prompt); highest >= model_.vocabulary_size) {
    refuse("the prompt has token {}, which the tokenizer knows but the model's vocabulary of {} lacks",
           highest, model_.vocabulary_size);
  }
  request.least_room = lengths.least_room;
  request.bytes += job_bytes(request.job);
  return request;
}

}  // namespace shardwise::coordinator
