#include "worker/engine/reading.h"

#include <algorithm>
#include <cmath>

namespace shardwise::worker {

using kernels::Answer;
using kernels::Answers;
using kernels::Candidate;
using kernels::Query;
using kernels::Questions;

void Reading::ask(Questions& questions) {
  choice_query_ = noisy_query_ = plain_query_ = kNotAsked;
  const Sequence& sequence = reader_.sequence();
  const Request& request = reader_.request();
  if (request.failure) return;
  if (reader_.purpose == Reader::Purpose::kPromptLogprob) {
    known_token_ = request.job.prompt[reader_.position + 1];
    ask_for_logprobs(questions);
    return;
  }
  if (sequence.length() == request.final_length) return;  // A job with no new tokens.

  if (const auto forced = sequence.edits.forced_tokens(sequence.tokens)) {
    choose_among_forced(*forced);
  } else {
    ask_for_choice(questions);
  }
  if (request.job.decoding.logprobs) ask_for_logprobs(questions);
}

void Reading::ask_for_choice(Questions& questions) {
  Sequence& sequence = reader_.sequence();
  const Sampler& sampler = reader_.request().sampler;
  const std::span<const kernels::LogitEdit> edits = sequence.edits.write(sequence.tokens, *writer_);
  Query best = reader_.edited_query(edits, questions);
  Query shortlist = best;
  if (!sampler.is_greedy()) {
    best.noisy = true;
    best.noise_key = reader_.noise_key();
  }
  if (!sampler.filters()) {
    choice_query_ = reader_.ask(best, questions);
    return;
  }

  if (shortlist_size_ == 0 && sampler.wants_noisy_best()) noisy_query_ = reader_.ask(best, questions);
  shortlist.candidate_count = shortlist_size_ = sampler.next_shortlist_size(shortlist_size_);
  shortlist.wants_log_sum = sampler.needs_log_sum();
  choice_query_ = reader_.ask(shortlist, questions);
}

void Reading::ask_for_logprobs(Questions& questions) {
  const auto is_plain = [](const Query& query) {
    return query.edit_count == 0 && query.temperature == 1 && !query.noisy;
  };
  const bool shares = choice_query_ != kNotAsked && is_plain(questions.queries[choice_query_]);
  plain_query_ = shares ? choice_query_ : reader_.ask({}, questions);

  Query& query = questions.queries[plain_query_];
  const int32_t best_count = std::min(reader_.request().job.decoding.top_logprobs, vocabulary_size_);
  query.candidate_count = std::max(query.candidate_count, best_count);
  query.wants_log_sum = true;
  query.probe_token = known_token_;
}

// Forced tokens all score 0, whatever the model says.
void Reading::choose_among_forced(std::span<const int32_t> forced) {
  const Sampler& sampler = reader_.request().sampler;
  if (forced.empty()) return reader_.request().fail_with_no_token(reader_.bundle->generated());
  known_token_ = sampler.is_greedy()
                     ? forced.front()
                     : best_with_noise(sampler.keep_of_equals(forced), reader_.noise_key()).token;
}

bool Reading::conclude(const Answers& answers) {
  Bundle& sample = *reader_.bundle;
  Request& request = reader_.request();
  reader_.check_finite({choice_query_, noisy_query_, plain_query_}, answers);
  if (request.failure) return true;

  if (reader_.purpose == Reader::Purpose::kPromptLogprob) {
    record_logprob(answers.answers[plain_query_].probe_logit, answers, request.unreported_prompt_logprobs);
    ++request.scored_rows;
    return true;
  }
  if (sample.length() == request.final_length) {
    sample.finish_reason = wire::FinishReason::kLength;
    return true;
  }

  const std::optional<Candidate> choice = choose(answers);
  if (!choice) return request.failure.has_value();
  if (plain_query_ != kNotAsked) record_logprob(choice->logit, answers, sample.unreported.logprobs);
  sample.append(choice->token);
  return true;
}

std::optional<Candidate> Reading::choose(const Answers& answers) {
  if (choice_query_ == kNotAsked) {
    return Candidate{.token = known_token_,
                     .logit = plain_query_ == kNotAsked ? 0 : answers.answers[plain_query_].probe_logit};
  }
  Request& request = reader_.request();
  const Answer& answer = answers.answers[choice_query_];
  const std::span<const Candidate> candidates = answers.candidates_of(answer);
  if (candidates.empty()) {
    request.fail_with_no_token(reader_.bundle->generated());
    return std::nullopt;
  }
  if (!request.sampler.is_greedy() && !std::isfinite(candidates.front().score)) {
    request.fail_with_overflow();
    return std::nullopt;
  }
  if (!request.sampler.filters()) return candidates.front();

  if (noisy_query_ != kNotAsked)
    noisy_best_ = answers.candidates_of(answers.answers[noisy_query_]).front().token;
  Shortlist shortlist = request.sampler.shortlist_of(answers, answer, shortlist_size_);
  shortlist.noisy_best = noisy_best_;
  return request.sampler.draw(shortlist, reader_.noise_key());
}

void Reading::record_logprob(float logit, const Answers& answers, wire::Logprobs& logprobs) const {
  logprobs.chosen.push_back(logit - answers.answers[plain_query_].log_sum);
  if (reader_.request().job.decoding.top_logprobs == 0) return;
  logprobs.best.push_back(reader_.top_logprobs(answers, plain_query_));
}

}  // namespace shardwise::worker
