#include "worker/engine/job_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <string_view>

#include "worker/engine/capacity.h"

namespace shardwise::worker {
namespace {

constexpr int32_t kMostOutputs = 1024;
constexpr int32_t kMostBeams = 128;
constexpr double kMostTokens = std::numeric_limits<int32_t>::max();
constexpr double kLargest = std::numeric_limits<float>::max();

// Keeps the first fault that it is shown.
struct Checker {
  void require(bool holds, std::string_view message) {
    if (!holds && !fault) fault = message;
  }

  void range(std::string_view name, double value, double lowest, double highest) {
    if (fault || (value >= lowest && value <= highest)) return;
    fault = fmt::format("{} is {:.10g}, and must be from {:.10g} to {:.10g}", name, value, lowest, highest);
  }

  void tokens(std::string_view name, std::span<const int32_t> ids) {
    for (const int32_t id : ids) {
      if (fault || (id >= 0 && id < vocabulary_size)) continue;
      fault =
          fmt::format("{} has token id {}, outside the model's vocabulary of {}", name, id, vocabulary_size);
    }
  }

  int32_t vocabulary_size = 0;
  std::optional<std::string> fault;
};

void check_numbers(const wire::Decoding& decoding, Checker& check) {
  check.range("max_new_tokens", decoding.max_new_tokens, 0, kMostTokens);
  check.range("min_new_tokens", decoding.min_new_tokens, 0, kMostTokens);
  check.range("no_repeat_ngram_size", decoding.no_repeat_ngram_size, 0, kMostTokens);
  check.range("top_logprobs", decoding.top_logprobs, 0, kMostTokens);
  check.range("frequency_penalty", decoding.frequency_penalty, -kLargest, kLargest);
  check.range("presence_penalty", decoding.presence_penalty, -kLargest, kLargest);
  check.require(decoding.repetition_penalty > 0 && std::isfinite(decoding.repetition_penalty),
                "repetition_penalty must be a finite number above 0");
  if (!decoding.do_sample) return;
  check.range("temperature", decoding.temperature, 0, kLargest);
  check.range("top_k", decoding.top_k, 0, kMostTokens);
  check.range("top_p", decoding.top_p, 0, 1);
  check.range("min_p", decoding.min_p, 0, 1);
}

void check_tokens(const wire::Decoding& decoding, Checker& check) {
  check.tokens("eos_token_id", decoding.end_tokens);
  check.tokens("suppress_tokens", decoding.suppress_tokens);
  check.tokens("begin_suppress_tokens", decoding.begin_suppress_tokens);
  check.tokens("forced_eos_token_id", decoding.forced_end_tokens);
  if (decoding.forced_bos_token) check.tokens("forced_bos_token_id", {&*decoding.forced_bos_token, 1});
  for (const std::vector<int32_t>& word : decoding.bad_words) {
    check.require(!word.empty(), "bad_words_ids has an empty word");
    check.tokens("bad_words_ids", word);
  }
  for (const wire::TokenBias& entry : decoding.logit_bias) {
    check.tokens("logit_bias", {&entry.token, 1});
    check.require(entry.bias <= kLargest, "logit_bias has a bias that is infinite or not a number");
  }
}

void check_beams(const wire::Job& job, const EngineLimits& limits, Checker& check) {
  const wire::Decoding& decoding = job.decoding;
  check.range("num_beams", decoding.num_beams, 1, std::min(kMostBeams, seat_count(limits)));
  if (check.fault || decoding.num_beams == 1) return;
  check.require(job.output_count <= decoding.num_beams, "num_return_sequences may not exceed num_beams");
  check.range("length_penalty", decoding.length_penalty, -kLargest, kLargest);
  check.range("num_beam_groups", decoding.num_beam_groups, 1, decoding.num_beams);
  if (check.fault || decoding.num_beam_groups == 1) return;
  check.require(decoding.num_beams % decoding.num_beam_groups == 0, "num_beam_groups must divide num_beams");
  check.require(!decoding.do_sample, "num_beam_groups cannot be used with do_sample");
  check.range("diversity_penalty", decoding.diversity_penalty, 0, kLargest);
}

void check_source(const wire::Job& job, const EngineLimits& limits, Checker& check) {
  if (limits.source_length == 0)
    return check.require(job.source.empty(), "the model has no encoder for a source");
  check.range("the input's length in tokens", static_cast<double>(job.source.size()), 1,
              limits.source_length);
  check.tokens("the input", job.source);
}

std::optional<std::string> find_misfit(const wire::Job& job, const EngineLimits& limits) {
  const int32_t longest = longest_sequence_of(job, limits);
  if (std::ssize(job.prompt) + (job.decoding.max_new_tokens > 0 ? 1 : 0) <= longest) return std::nullopt;
  const std::string beams = width_of(job) > 1 ? fmt::format(" with {} beams", width_of(job)) : "";
  if (!job.source.empty() && longest < limits.context_length) {
    return fmt::format(
        "the input has {} tokens, and the KV cache of {} has no room for it and an output{}: see --kv-memory",
        job.source.size(), int64_t{limits.block_count} * kernels::kBlockTokens, beams);
  }
  return fmt::format(
      "the prompt has {} tokens, and prompt and output together may have {}{} (the smaller of the context "
      "length and the KV cache: see --max-context and --kv-memory)",
      job.prompt.size(), longest, beams);
}

}  // namespace

std::optional<std::string> find_fault(const wire::Job& job, const EngineLimits& limits) {
  Checker check{.vocabulary_size = limits.vocabulary_size};
  check.require(!job.prompt.empty(), "the prompt has no tokens");
  check.tokens("the prompt", job.prompt);
  check_source(job, limits, check);
  check.range("num_return_sequences", job.output_count, 1, kMostOutputs);
  check_numbers(job.decoding, check);
  check_beams(job, limits, check);
  check_tokens(job.decoding, check);
  return check.fault ? check.fault : find_misfit(job, limits);
}

}  // namespace shardwise::worker
