#include "coordinator/api/decoding_rules.h"

#include <algorithm>
#include <charconv>
#include <random>

#include "coordinator/api/beam_rules.h"
#include "coordinator/api/field_checks.h"
#include "coordinator/api/request_error.h"

namespace shardwise::coordinator {
namespace {

using nlohmann::json;

constexpr int32_t kDefaultTopK = 50;
// Within these, a logit stays finite in fp32 through every penalty and the temperature.
constexpr double kLargest = 1e9;
constexpr double kSmallest = 1e-9;

float real(const Settings& settings, std::string_view name, double least, double most, double fallback) {
  return static_cast<float>(settings.number(name, least, most).value_or(fallback));
}

bool resolve_do_sample(const Settings& settings) {
  const json* temperature = settings.find("temperature");
  const bool is_cold = temperature != nullptr && *temperature == 0;
  if (!settings.requested("do_sample")) {
    return !is_cold && (settings.requested("temperature") || settings.flag("do_sample"));
  }
  if (is_cold && settings.flag("do_sample")) {
    refuse("{} must be above 0 when do_sample is true; for greedy decoding, set do_sample to false",
           settings.label("temperature"));
  }
  return settings.flag("do_sample");
}

uint64_t resolve_seed(const Settings& settings) {
  if (const json* seed = settings.find("seed")) return seed->get<uint64_t>();
  thread_local std::mt19937_64 generator = [] {
    std::random_device device;
    std::seed_seq entropy{device(), device(), device(), device()};
    return std::mt19937_64(entropy);
  }();
  return generator();
}

void resolve_sampling(const Settings& settings, wire::Decoding& decoding) {
  decoding.do_sample = resolve_do_sample(settings);
  // Without sampling these do nothing: the model's values are not read, and the request's are only checked.
  const auto is_read = [&](std::string_view name) { return decoding.do_sample || settings.requested(name); };
  const float temperature = is_read("temperature") ? real(settings, "temperature", 0, kLargest, 1) : 1;
  const int32_t top_k = is_read("top_k") ? settings.integer("top_k", 0).value_or(kDefaultTopK) : 0;
  const float top_p = is_read("top_p") ? real(settings, "top_p", 0, 1, 1) : 1;
  const float min_p = is_read("min_p") ? real(settings, "min_p", 0, 1, 0) : 0;
  if (!decoding.do_sample) return;
  decoding.seed = resolve_seed(settings);
  decoding.temperature = std::max(temperature, static_cast<float>(kSmallest));
  decoding.top_k = top_k < settings.vocabulary_size() ? top_k : 0;
  decoding.top_p = top_p;
  decoding.min_p = min_p;
}

std::vector<int32_t> distinct(std::vector<int32_t> tokens) {
  std::ranges::sort(tokens);
  tokens.erase(std::unique(tokens.begin(), tokens.end()), tokens.end());
  return tokens;
}

// `end_tokens` are sorted.
std::vector<std::vector<int32_t>> resolve_bad_words(const Settings& settings,
                                                    const std::vector<int32_t>& end_tokens,
                                                    const Limits& limits) {
  const json* words = settings.find("bad_words_ids");
  if (words == nullptr) return {};
  std::vector<std::vector<int32_t>> bad_words;
  uint64_t id_count = 0;
  for (const json& ids : *words) {
    if (ids.empty()) refuse("{} has an empty list", settings.label("bad_words_ids"));
    id_count += ids.size();
    if (id_count > limits.bad_word_ids) {
      refuse("bad_words_ids has more token ids than {}", describe_limit(limits, &Limits::bad_word_ids));
    }
    std::vector<int32_t> word = settings.tokens("bad_words_ids", ids);
    // transformers never bans a lone end token.
    if (word.size() > 1 || !std::ranges::binary_search(end_tokens, word.front()))
      bad_words.push_back(std::move(word));
  }
  return bad_words;
}

std::vector<wire::TokenBias> resolve_logit_bias(const Settings& settings) {
  const json* biases = settings.find("logit_bias");
  if (biases == nullptr) return {};
  std::vector<wire::TokenBias> logit_bias;
  for (const auto& [key, bias] : biases->get_ref<const json::object_t&>()) {
    int64_t id = 0;
    std::from_chars(key.data(), key.data() + key.size(), id);
    if (std::to_string(id) != key) refuse("logit_bias has the key {}, which is not a token id", excerpt(key));
    logit_bias.push_back({.token = settings.tokens("logit_bias", id).front(),
                          .bias = static_cast<float>(std::clamp(bias.get<double>(), -kLargest, kLargest))});
  }
  return logit_bias;
}

void resolve_logprobs(const Settings& settings, const Limits& limits, wire::Decoding& decoding) {
  decoding.logprobs = settings.flag("logprobs");
  decoding.prompt_logprobs = settings.flag("prompt_logprobs");
  const int32_t count = settings.integer("top_logprobs", 0).value_or(0);
  if (std::cmp_greater(count, limits.top_logprobs)) {
    refuse("top_logprobs is {}, over {}", count, describe_limit(limits, &Limits::top_logprobs));
  }
  if (count > 0 && !decoding.logprobs && !decoding.prompt_logprobs) {
    refuse("top_logprobs needs logprobs or prompt_logprobs to be true");
  }
  decoding.top_logprobs = std::min(count, settings.vocabulary_size());
}

void resolve_model_rules(const Settings& settings, wire::Decoding& decoding) {
  const ModelDefaults& defaults = settings.defaults();
  const std::string& rule =
      decoding.do_sample ? defaults.unsupported_when_sampling : defaults.unsupported_when_greedy;
  if (!rule.empty()) {
    refuse("the model's {} sets {}, which is not supported yet: remove it from the file to decode without it",
           defaults.file_name, rule);
  }
  decoding.suppress_tokens = distinct(settings.tokens("suppress_tokens"));
  decoding.begin_suppress_tokens = distinct(settings.tokens("begin_suppress_tokens"));
  decoding.forced_end_tokens = distinct(settings.tokens("forced_eos_token_id"));
  if (const auto forced = settings.tokens("forced_bos_token_id"); !forced.empty()) {
    decoding.forced_bos_token = forced.front();
  }
}

}  // namespace

wire::Decoding resolve_decoding(const Settings& settings, const Limits& limits) {
  if (settings.requested("adapter")) refuse("adapter is not supported yet");
  wire::Decoding decoding;
  resolve_sampling(settings, decoding);
  decoding.end_tokens = distinct(settings.tokens("eos_token_id"));
  decoding.ignore_end_tokens = settings.flag("ignore_eos");
  decoding.repetition_penalty = real(settings, "repetition_penalty", kSmallest, kLargest, 1);
  decoding.frequency_penalty = real(settings, "frequency_penalty", -kLargest, kLargest, 0);
  decoding.presence_penalty = real(settings, "presence_penalty", -kLargest, kLargest, 0);
  decoding.no_repeat_ngram_size = settings.integer("no_repeat_ngram_size", 0).value_or(0);
  decoding.bad_words = resolve_bad_words(settings, decoding.end_tokens, limits);
  decoding.logit_bias = resolve_logit_bias(settings);
  resolve_logprobs(settings, limits, decoding);
  resolve_model_rules(settings, decoding);
  resolve_beams(settings, limits, decoding);
  return decoding;
}

int32_t resolve_output_count(const Settings& settings, const wire::Decoding& decoding, const Limits& limits) {
  const int32_t count = settings.integer("num_return_sequences", 1).value_or(1);
  if (std::cmp_greater(count, limits.samples)) {
    refuse("{} is {}, over {}", settings.label("num_return_sequences"), count,
           describe_limit(limits, &Limits::samples));
  }
  if (decoding.num_beams > 1 && count > decoding.num_beams) {
    refuse("{} is {}, but may not exceed {}, which is {}", settings.label("num_return_sequences"), count,
           settings.label("num_beams"), decoding.num_beams);
  }
  if (count > 1 && decoding.num_beams == 1 && !decoding.do_sample) {
    refuse("{} is {}, but greedy decoding has one output: set do_sample to true, or num_beams",
           settings.label("num_return_sequences"), count);
  }
  return count;
}

}  // namespace shardwise::coordinator
