#include "coordinator/api/answer.h"

#include <algorithm>

namespace shardwise::coordinator {
namespace {

template <class T>
void append_first(size_t count, const std::vector<T>& from, std::vector<T>& to) {
  to.insert(to.end(), from.begin(), from.begin() + static_cast<ptrdiff_t>(std::min(count, from.size())));
}

void append_first(size_t count, const wire::Logprobs& from, wire::Logprobs& to) {
  append_first(count, from.chosen, to.chosen);
  append_first(count, from.best, to.best);
}

}  // namespace

Answer::Answer(const GenerateRequest& request, const text::Tokenizer* tokenizer)
    : request_(request), tokenizer_(tokenizer) {}

void Answer::check(const wire::OutputUpdate& update) const {
  const wire::Decoding& decoding = job().decoding;
  const size_t chosen = decoding.logprobs ? update.tokens.size() : 0;
  const size_t best = decoding.top_logprobs > 0 ? chosen : 0;
  if (update.index < 0 || update.index >= job().output_count || update.logprobs.chosen.size() < chosen ||
      update.logprobs.best.size() < best) {
    throw RequestError(ErrorCode::kInternal, "the replica sent an update that does not suit the request");
  }
}

size_t Answer::add_text(const wire::OutputUpdate& update, OutputGain& gain) {
  std::unique_ptr<text::OutputText>& text = texts_[update.index];
  if (!text) {
    // A decoder's output does not continue the encoder's input.
    const auto context = job().source.empty() ? std::span(job().prompt) : std::span<const int32_t>();
    text = std::make_unique<text::OutputText>(*tokenizer_, context, request_.stop_strings);
  }
  std::string& joined = outputs_[update.index].text;
  size_t kept = 0;
  while (kept < update.tokens.size() && !text->stopped()) joined += text->append(update.tokens[kept++]);
  if (text->stopped() || update.finish_reason != wire::FinishReason::kNone) {
    joined += text->finish();
    gain.hit_stop_string = text->stopped();
    text.reset();
  }
  return kept;
}

OutputGain Answer::add(const wire::OutputUpdate& update) {
  check(update);
  if (std::cmp_greater_equal(update.index, outputs_.size())) {
    outputs_.resize(update.index + 1);
    texts_.resize(update.index + 1);
  }
  Output& output = outputs_[update.index];
  OutputGain gain{
      .index = update.index, .first_byte = output.text.size(), .first_token = output.tokens.size()};
  if (output.finish_reason != wire::FinishReason::kNone) return gain;

  const size_t kept = tokenizer_ == nullptr ? update.tokens.size() : add_text(update, gain);
  append_first(kept, update.tokens, output.tokens);
  append_first(kept, update.logprobs, output.logprobs);
  output.score = update.score;
  output.finish_reason = gain.hit_stop_string ? wire::FinishReason::kStop : update.finish_reason;
  if (output.finish_reason != wire::FinishReason::kNone) ++finished_count_;
  return gain;
}

void Answer::add_prompt_results(const wire::JobUpdate& update) {
  cached_tokens_ = update.cached_tokens;
  append_first(update.prompt_logprobs.chosen.size(), update.prompt_logprobs, prompt_logprobs_);
}

}  // namespace shardwise::coordinator
