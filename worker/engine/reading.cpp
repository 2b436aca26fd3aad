#include "worker/engine/reading.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "kernels/noise.h"

namespace shardwise::worker {
namespace {

using kernels::Answer;
using kernels::Answers;
using kernels::Candidate;
using kernels::Query;
using kernels::Questions;

// A follow-up costs a round trip to every rank, so two of them reach the end of most vocabularies.
constexpr int64_t kShortlistGrowth = 16;

void fail(Request& request, bool invalid_request, std::string message) {
  if (!request.failure) request.failure = {.invalid_request = invalid_request, .message = std::move(message)};
}

}  // namespace

Reading::Reading(const Reader& reader, int32_t vocabulary_size)
    : reader_(reader), vocabulary_size_(vocabulary_size) {}

uint64_t Reading::noise_key() const {
  const Sequence& sequence = *reader_.sequence;
  const uint64_t output_key = kernels::random_bits(sequence.request->job.decoding.seed, sequence.index);
  return kernels::random_bits(output_key, sequence.length());
}

int32_t Reading::add(Query query, Questions& questions) const {
  query.output = reader_.output;
  questions.queries.push_back(query);
  return static_cast<int32_t>(questions.queries.size() - 1);
}

void Reading::ask(Questions& questions, EditWriter& writer) {
  choice_query_ = noisy_query_ = plain_query_ = kNotAsked;
  const Sequence& sequence = *reader_.sequence;
  const Request& request = *sequence.request;
  if (request.failure) return;
  if (reader_.purpose == Reader::Purpose::kPromptLogprob) {
    known_token_ = request.job.prompt[reader_.position + 1];
    ask_for_logprobs(questions);
    return;
  }
  if (sequence.length() == request.final_length) return;  // A job with no new tokens.

  if (const auto forced = sequence.edits->forced_tokens(sequence.tokens)) {
    choose_among_forced(*forced);
  } else {
    ask_for_choice(questions, writer);
  }
  if (request.job.decoding.logprobs) ask_for_logprobs(questions);
}

void Reading::ask_for_choice(Questions& questions, EditWriter& writer) {
  Sequence& sequence = *reader_.sequence;
  const Sampler& sampler = sequence.request->sampler;
  const std::span<const kernels::LogitEdit> edits = sequence.edits->write(sequence.tokens, writer);
  Query best{.candidate_count = 1,
             .first_edit = static_cast<int32_t>(questions.edits.size()),
             .edit_count = static_cast<int32_t>(edits.size()),
             .temperature = sampler.temperature()};
  questions.edits.insert(questions.edits.end(), edits.begin(), edits.end());
  Query shortlist = best;
  if (!sampler.is_greedy()) {
    best.noisy = true;
    best.noise_key = noise_key();
  }
  if (!sampler.filters()) {
    choice_query_ = add(best, questions);
    return;
  }

  const bool is_first = shortlist_size_ == 0;
  if (is_first && sampler.wants_noisy_best()) noisy_query_ = add(best, questions);
  const int64_t wanted = is_first ? sampler.shortlist_size() : shortlist_size_ * kShortlistGrowth;
  shortlist_size_ = static_cast<int32_t>(std::min<int64_t>(wanted, vocabulary_size_));
  shortlist.candidate_count = shortlist_size_;
  shortlist.wants_log_sum = sampler.needs_log_sum();
  choice_query_ = add(shortlist, questions);
}

void Reading::ask_for_logprobs(Questions& questions) {
  const auto is_plain = [](const Query& query) {
    return query.edit_count == 0 && query.temperature == 1 && !query.noisy;
  };
  const bool shares = choice_query_ != kNotAsked && is_plain(questions.queries[choice_query_]);
  plain_query_ = shares ? choice_query_ : add({}, questions);

  Query& query = questions.queries[plain_query_];
  const int32_t best_count = std::min(reader_.sequence->request->job.decoding.top_logprobs, vocabulary_size_);
  query.candidate_count = std::max(query.candidate_count, best_count);
  query.wants_log_sum = true;
  query.probe_token = known_token_;
}

// Forced tokens all score 0, whatever the model says.
void Reading::choose_among_forced(std::span<const int32_t> forced) {
  if (forced.empty()) return fail_with_no_token();
  std::vector<Candidate> candidates;
  for (const int32_t token : forced) candidates.push_back({.token = token});
  const Shortlist row{
      .candidates = candidates, .is_whole_row = true, .log_sum = static_cast<float>(log_sum_of(candidates))};
  known_token_ = reader_.sequence->request->sampler.draw(row, noise_key())->token;
}

bool Reading::conclude(const Answers& answers) {
  Sequence& sequence = *reader_.sequence;
  Request& request = *sequence.request;
  for (const int32_t query : {choice_query_, noisy_query_, plain_query_}) {
    if (query == kNotAsked || answers.answers[query].finite) continue;
    sequence.table->distrust();  // The fault may be in any block that the row read.
    fail(request, /*invalid_request=*/false,
         fmt::format("the model gave a NaN or infinite logit after token {} of the sequence",
                     reader_.position + 1));
  }
  if (request.failure) return true;

  if (reader_.purpose == Reader::Purpose::kPromptLogprob) {
    record_logprob(answers.answers[plain_query_].probe_logit, answers, request.unreported_prompt_logprobs);
    ++request.scored_rows;
    return true;
  }
  if (sequence.length() == request.final_length) {
    sequence.finish_reason = wire::FinishReason::kLength;
    return true;
  }

  const std::optional<Candidate> choice = choose(answers);
  if (!choice) return request.failure.has_value();
  if (plain_query_ != kNotAsked) record_logprob(choice->logit, answers, sequence.unreported.logprobs);
  sequence.append(choice->token);
  return true;
}

std::optional<Candidate> Reading::choose(const Answers& answers) {
  if (choice_query_ == kNotAsked) {
    return Candidate{.token = known_token_,
                     .logit = plain_query_ == kNotAsked ? 0 : answers.answers[plain_query_].probe_logit};
  }
  Request& request = *reader_.sequence->request;
  const Answer& answer = answers.answers[choice_query_];
  const std::span<const Candidate> candidates = answers.candidates_of(answer);
  if (candidates.empty()) {
    fail_with_no_token();
    return std::nullopt;
  }
  if (!request.sampler.is_greedy() && !std::isfinite(candidates.front().score)) {
    fail(request, /*invalid_request=*/true,
         "a token's score overflowed: logit_bias, a penalty or temperature is too extreme to sample with");
    return std::nullopt;
  }
  if (!request.sampler.filters()) return candidates.front();

  if (noisy_query_ != kNotAsked)
    noisy_best_ = answers.candidates_of(answers.answers[noisy_query_]).front().token;
  const bool is_whole_row =
      answer.candidate_count < shortlist_size_ || answer.candidate_count == vocabulary_size_;
  return request.sampler.draw({candidates, is_whole_row, answer.log_sum, noisy_best_}, noise_key());
}

void Reading::record_logprob(float logit, const Answers& answers, wire::Logprobs& logprobs) const {
  const Answer& plain = answers.answers[plain_query_];
  logprobs.chosen.push_back(logit - plain.log_sum);
  const int32_t best_count =
      std::min(reader_.sequence->request->job.decoding.top_logprobs, plain.candidate_count);
  if (best_count == 0) return;
  std::vector<wire::TokenLogprob>& best = logprobs.best.emplace_back();
  best.reserve(best_count);
  for (const Candidate& candidate : answers.candidates_of(plain).first(best_count)) {
    best.push_back({.token = candidate.token, .logprob = candidate.logit - plain.log_sum});
  }
}

void Reading::fail_with_no_token() const {
  fail(*reader_.sequence->request, /*invalid_request=*/true,
       fmt::format("every token is banned after {} new tokens: loosen bad_words_ids, no_repeat_ngram_size, "
                   "logit_bias or the suppressed tokens",
                   reader_.sequence->generated()));
}

}  // namespace shardwise::worker
