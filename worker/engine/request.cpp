#include "worker/engine/request.h"

#include <algorithm>
#include <utility>

namespace shardwise::worker {

int32_t Sequence::generated() const { return length() - request->prompt_length(); }

void Sequence::start() {
  if (edits) return;
  tokens = request->job.prompt;
  edits.emplace(*request->rules);
}

// The last token's row gives the next token, and a row that owes a log-probability must run as well.
int32_t Sequence::skip_cached_rows() {
  const int32_t filled = table->filled();
  table->reuse_cached(tokens, request->is_scoring_prompt() ? request->scored_rows : length() - 1);
  return table->filled() - filled;
}

void Sequence::append(int32_t token) {
  tokens.push_back(token);
  unreported.tokens.push_back(token);
  edits->record_token(tokens);
  if (!request->job.decoding.ignore_end_tokens && request->rules->is_end_token(token)) {
    finish_reason = wire::FinishReason::kStop;
  } else if (length() == request->final_length) {
    finish_reason = wire::FinishReason::kLength;
  }
}

void Sequence::finish() {
  state = State::kFinished;
  unreported.finish_reason = finish_reason;
  tokens = std::vector<int32_t>();
  edits.reset();
}

Request::Request(wire::Job source, int32_t vocabulary_size, int32_t longest_sequence)
    : job(std::move(source)),
      sampler(job.decoding, vocabulary_size),
      final_length(prompt_length() +
                   std::min(job.decoding.max_new_tokens, longest_sequence - prompt_length())),
      waiting_count(job.output_count) {}

bool Request::is_scoring_prompt() const {
  return job.decoding.prompt_logprobs && scored_rows < prompt_length() - 1;
}

Sequence& Request::sequence(int32_t index) {
  if (sequences.empty()) {
    rules.emplace(job);
    sequences = std::vector<Sequence>(job.output_count);
    for (int32_t output = 0; output < job.output_count; ++output) {
      sequences[output].request = this;
      sequences[output].index = output;
    }
  }
  return sequences[index];
}

Sequence& Request::next_waiting() {
  int32_t index = 0;
  while (sequence(index).state != Sequence::State::kWaiting) ++index;
  return sequences[index];
}

void Request::count_cached_tokens(int32_t count) {
  if (!cached_tokens_fixed) cached_tokens += count;
}

wire::JobUpdate Request::take_update() {
  has_news = false;
  cached_tokens_fixed = true;
  wire::JobUpdate update{.id = job.id, .cached_tokens = cached_tokens, .failure = failure};
  if (failure) return update;

  update.prompt_logprobs = std::exchange(unreported_prompt_logprobs, {});
  update.finished = waiting_count + running_count == 0;
  for (Sequence& output : sequences) {
    if (output.unreported.tokens.empty() && output.unreported.finish_reason == wire::FinishReason::kNone)
      continue;
    update.outputs.push_back(std::exchange(output.unreported, {}));
    update.outputs.back().index = output.index;
  }
  return update;
}

}  // namespace shardwise::worker
