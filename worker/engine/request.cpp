#include "worker/engine/request.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "worker/engine/capacity.h"

namespace shardwise::worker {

Request::Request(wire::Job submitted, const EngineLimits& limits)
    : job(std::move(submitted)),
      width(width_of(job)),
      sampler(job.decoding, limits.vocabulary_size),
      final_length(prompt_length() +
                   std::min(job.decoding.max_new_tokens, longest_sequence_of(job, limits) - prompt_length())),
      waiting_count(has_beams() ? 1 : job.output_count) {}

bool Request::is_scoring_prompt() const {
  return job.decoding.prompt_logprobs && job.source.empty() && scored_rows < prompt_length() - 1;
}

Bundle& Request::bundle(int32_t index) {
  if (bundles.empty()) {
    rules.emplace(job);
    if (has_beams()) search.emplace(*rules, sampler, final_length - prompt_length());
    bundles = std::vector<Bundle>(waiting_count);
    for (int32_t output = 0; output < waiting_count; ++output) {
      bundles[output].request = this;
      bundles[output].index = output;
    }
  }
  return bundles[index];
}

Bundle& Request::next_waiting() {
  int32_t index = 0;
  while (bundle(index).state != Bundle::State::kWaiting) ++index;
  return bundles[index];
}

void Request::count_cached_tokens(int32_t count) {
  if (!cached_tokens_fixed) cached_tokens += count;
}

void Request::fail(bool invalid_request, std::string message) {
  if (!failure) failure = {.invalid_request = invalid_request, .message = std::move(message)};
}

void Request::fail_with_no_token(int32_t generated) {
  fail(/*invalid_request=*/true,
       fmt::format("every token is banned after {} new tokens: loosen bad_words_ids, no_repeat_ngram_size, "
                   "logit_bias or the suppressed tokens",
                   generated));
}

void Request::fail_with_overflow() {
  fail(/*invalid_request=*/true,
       "a token's score overflowed: logit_bias, a penalty or temperature is too extreme");
}

wire::JobUpdate Request::take_update() {
  has_news = false;
  cached_tokens_fixed = true;
  wire::JobUpdate update{.id = job.id, .cached_tokens = cached_tokens, .failure = failure};
  if (failure) return update;

  update.prompt_logprobs = std::exchange(unreported_prompt_logprobs, {});
  update.finished = waiting_count + running_count == 0;
  if (search) {
    update.outputs = search->outputs();
    return update;
  }
  for (Bundle& output : bundles) {
    if (output.unreported.tokens.empty() && output.unreported.finish_reason == wire::FinishReason::kNone)
      continue;
    update.outputs.push_back(std::exchange(output.unreported, {}));
    update.outputs.back().index = output.index;
  }
  return update;
}

}  // namespace shardwise::worker
