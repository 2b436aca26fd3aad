#include "worker/engine/beam_reading.h"

#include <algorithm>
#include <cmath>

namespace shardwise::worker {
namespace {

using kernels::Answer;
using kernels::Answers;
using kernels::Candidate;
using kernels::LogitEdit;
using kernels::Questions;

// Spare candidates, for bans and again for other edits, that cost less than a second pass over the row.
constexpr int32_t kMostSpares = 64;

struct EditCensus {
  explicit EditCensus(std::span<const LogitEdit> edits) {
    for (const LogitEdit& edit : edits) {
      if (edit.offset == kernels::kBanned || edit.bias == kernels::kBanned) {
        ++bans;
        continue;
      }
      ++others;
      raises |= edit.bias > 0 || edit.penalty < 1 || edit.offset > 0;
      scales |= edit.penalty != 1;
    }
  }

  int32_t bans = 0;
  int32_t others = 0;
  bool raises = false;  // A token may overtake better ones.
  bool scales = false;  // An edit does not do to a logit what it does to a log-probability.
};

// Of candidates with the best first.
float log_sum_of(std::span<const Candidate> candidates) {
  double total = 0;
  for (const Candidate& candidate : candidates) total += std::exp(candidate.score - candidates.front().score);
  return candidates.front().score + static_cast<float>(std::log(total));
}

}  // namespace

int32_t BeamReading::within_vocabulary(int64_t count) const {
  return static_cast<int32_t>(std::min<int64_t>(count, vocabulary_size_));
}

std::span<const LogitEdit> BeamReading::write_edits() {
  Sequence& sequence = reader_.sequence();
  return sequence.edits.write(sequence.tokens, *writer_);
}

void BeamReading::ask(Questions& questions) {
  plain_query_ = edited_query_ = kNotAsked;
  const Request& request = reader_.request();
  const Sequence& sequence = reader_.sequence();
  if (request.failure) return;
  const auto forced = sequence.edits.forced_tokens(sequence.tokens);
  row().is_forced = forced.has_value();
  row().log_total = 0;
  if (forced) return ask_forced(*forced, questions);

  const std::span<const LogitEdit> edits = write_edits();
  if (!log_sum_) {
    const EditCensus census(edits);
    edits_on_host_ = request.sampler.is_greedy() && !census.raises && census.bans <= kMostSpares &&
                     !(renormalises() && !edits.empty());
    const int32_t spares = census.bans + std::min(census.others, kMostSpares);
    ask_plain(edits_on_host_ ? request.search->options_needed() + spares : 0, -1, questions);
    if (edits_on_host_ || census.scales) return;
  }
  ask_edited(edits, questions);
}

void BeamReading::ask_plain(int64_t candidate_count, int32_t probe_token, Questions& questions) {
  const wire::Decoding& decoding = reader_.request().job.decoding;
  const bool is_first = plain_query_ == kNotAsked;
  const int64_t wanted =
      std::max<int64_t>(candidate_count, is_first && decoding.logprobs ? decoding.top_logprobs : 0);
  const int32_t query = reader_.ask(
      {.candidate_count = within_vocabulary(wanted), .probe_token = probe_token, .wants_log_sum = is_first},
      questions);
  if (is_first) plain_query_ = query;
}

// Their logits matter only as log-probabilities to report.
void BeamReading::ask_forced(std::span<const int32_t> forced, Questions& questions) {
  const Request& request = reader_.request();
  row().options.clear();
  for (const Candidate& candidate : request.sampler.keep_of_equals(forced)) {
    row().options.push_back({.edit = {.token = candidate.token}});
    if (request.job.decoding.logprobs) ask_plain(0, candidate.token, questions);
  }
  if (renormalises()) row().log_total = std::log(static_cast<float>(row().options.size()));
}

void BeamReading::ask_edited(std::span<const LogitEdit> edits, Questions& questions) {
  const Request& request = reader_.request();
  const Sampler& sampler = request.sampler;
  kernels::Query query = reader_.edited_query(edits, questions);
  // The backend's scores are to be the edited log-probabilities, plus the log-sum-exp for every token alike.
  for (LogitEdit& edit : std::span(questions.edits).last(edits.size())) {
    if (edit.penalty == 1 || !log_sum_) continue;
    edit.bias -= *log_sum_;
    edit.offset += *log_sum_;
  }
  if (sampler.filters()) {
    query.candidate_count = shortlist_size_ = sampler.next_shortlist_size(shortlist_size_);
    query.wants_log_sum = sampler.needs_log_sum();
  } else {
    query.candidate_count = within_vocabulary(request.search->options_needed());
    query.noisy = !sampler.is_greedy();
    query.noise_key = reader_.noise_key();
    query.wants_log_sum = renormalises();
  }
  edited_query_ = reader_.ask(query, questions);
}

bool BeamReading::conclude(const Answers& answers) {
  Request& request = reader_.request();
  reader_.check_finite({plain_query_, edited_query_}, answers);
  if (request.failure) return true;
  if (plain_query_ != kNotAsked) {
    log_sum_ = answers.answers[plain_query_].log_sum;
    if (request.job.decoding.logprobs) row().top_logprobs = reader_.top_logprobs(answers, plain_query_);
  }

  if (!row().is_forced) {
    const bool settled =
        edited_query_ != kNotAsked ? take_edited(answers) : edits_on_host_ && take_unedited(answers);
    if (!settled) return false;
  } else if (log_sum_) {
    int32_t query = plain_query_;
    for (BeamRow::Option& option : row().options)
      option.logprob = answers.answers[query++].probe_logit - *log_sum_;
  }
  request.search->count_row();
  return true;
}

BeamRow::Option BeamReading::option_of(const Candidate& candidate) const {
  return {.edit = writer_->find(candidate.token), .logprob = candidate.logit - *log_sum_};
}

// No edit raises a score, so a token that is still above the end of the list is above all that are not on it.
bool BeamReading::take_unedited(const Answers& answers) {
  const std::span<const Candidate> candidates = answers.candidates_of(answers.answers[plain_query_]);
  const bool is_whole_row = std::ssize(candidates) == vocabulary_size_;
  const float lowest = is_whole_row ? kernels::kBanned : candidates.back().logit - *log_sum_;
  write_edits();
  std::vector<BeamRow::Option>& options = row().options;
  options.clear();
  for (const Candidate& candidate : candidates) {
    const BeamRow::Option option = option_of(candidate);
    const float score = option.edit.apply(option.logprob);
    if (score > lowest || score == option.logprob) options.push_back(option);
  }
  return is_whole_row || std::ssize(options) >= reader_.request().search->options_needed();
}

bool BeamReading::take_edited(const Answers& answers) {
  Request& request = reader_.request();
  const Answer& answer = answers.answers[edited_query_];
  std::optional<std::span<const Candidate>> kept = answers.candidates_of(answer);
  if (request.sampler.filters() && !kept->empty()) {
    if (!std::isfinite(kept->front().score)) {
      request.fail_with_overflow();
      return true;
    }
    kept = request.sampler.keep(request.sampler.shortlist_of(answers, answer, shortlist_size_));
    if (!kept) return false;
  }
  write_edits();
  row().options.clear();
  for (const Candidate& candidate : *kept) row().options.push_back(option_of(candidate));
  if (renormalises() && !kept->empty()) {
    row().log_total = (request.sampler.filters() ? log_sum_of(*kept) : answer.log_sum) -
                      *log_sum_ / request.sampler.temperature();
  }
  return true;
}

}  // namespace shardwise::worker
