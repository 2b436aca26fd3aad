#include "worker/engine/sampler.h"

#include <algorithm>
#include <cmath>

#include "kernels/noise.h"

namespace shardwise::worker {
namespace {

using kernels::Candidate;

// Below this, the noise is lost in the rounding of logit / temperature, which may even overflow.
constexpr float kLowestTemperature = 1e-5F;
// Candidates beyond the k-th, to see where the ties with it end.
constexpr int32_t kTieMargin = 4;
// Enough to hold most of the probability of most rows.
constexpr int32_t kShortlistSize = 256;
// A follow-up costs a round trip to every rank, so two of them reach the end of most vocabularies.
constexpr int64_t kShortlistGrowth = 16;
// From here up, min_p seldom keeps more tokens than a shortlist holds.
constexpr float kSelectiveMinP = 0.02F;

// The log-sum-exp of the scores, the first of which is the best.
double log_sum_of(std::span<const Candidate> candidates) {
  const double best = candidates.front().score;
  double sum = 0;
  for (const Candidate& candidate : candidates) sum += std::exp(candidate.score - best);
  return best + std::log(sum);
}

bool may_go_on(Sampler::Candidates kept, const Shortlist& shortlist) {
  return !shortlist.is_whole_row && kept.size() == shortlist.candidates.size();
}

int32_t fewest_kept_for(const wire::Decoding& decoding) {
  if (decoding.num_beams == 1) return 1;
  return std::max(2, 1 + static_cast<int32_t>(decoding.ignore_end_tokens ? 0 : decoding.end_tokens.size()));
}

}  // namespace

Candidate best_with_noise(std::span<const Candidate> candidates, uint64_t noise_key) {
  std::optional<Candidate> best;
  for (Candidate candidate : candidates) {
    candidate.score += kernels::gumbel_noise(noise_key, candidate.token);
    if (!best || ranks_before(candidate, *best)) best = candidate;
  }
  return *best;
}

Sampler::Sampler(const wire::Decoding& decoding, int32_t vocabulary_size)
    : vocabulary_size_(vocabulary_size),
      seed_(decoding.seed),
      fewest_kept_(fewest_kept_for(decoding)),
      greedy_(!decoding.do_sample || decoding.temperature < kLowestTemperature),
      temperature_(greedy_ ? 1 : decoding.temperature),
      top_k_(decoding.top_k > 0 ? std::max(decoding.top_k, fewest_kept_) : 0),
      top_p_(decoding.top_p),
      min_p_(decoding.min_p) {
  if (top_k_ >= vocabulary_size) top_k_ = 0;
}

uint64_t Sampler::noise_key(int32_t sequence, int32_t length) const {
  return kernels::random_bits(kernels::random_bits(seed_, sequence), length);
}

bool Sampler::filters() const { return !greedy_ && (top_k_ > 0 || top_p_ < 1 || min_p_ > 0); }

// After top_k, top_p is a share of the mass of all k.
bool Sampler::needs_all_top_k() const { return top_k_ > 0 && (top_k_ <= kShortlistSize || top_p_ < 1); }

int32_t Sampler::next_shortlist_size(int32_t previous) const {
  const int64_t first = needs_all_top_k() ? top_k_ + kTieMargin : kShortlistSize;
  return static_cast<int32_t>(
      std::min<int64_t>(previous == 0 ? first : previous * kShortlistGrowth, vocabulary_size_));
}

bool Sampler::wants_noisy_best() const { return !needs_all_top_k() && min_p_ < kSelectiveMinP; }

Shortlist Sampler::shortlist_of(const kernels::Answers& answers, const kernels::Answer& answer,
                                int32_t size) const {
  return {.candidates = answers.candidates_of(answer),
          .is_whole_row = answer.candidate_count < size || answer.candidate_count == vocabulary_size_,
          .log_sum = answer.log_sum};
}

std::vector<Candidate> Sampler::keep_of_equals(std::span<const int32_t> tokens) const {
  std::vector<Candidate> candidates;
  for (const int32_t token : tokens) candidates.push_back({.token = token});
  if (candidates.empty() || !filters()) return candidates;
  const auto log_sum = static_cast<float>(log_sum_of(candidates));
  candidates.resize(keep({.candidates = candidates, .is_whole_row = true, .log_sum = log_sum})->size());
  return candidates;
}

std::optional<Sampler::Candidates> Sampler::keep(const Shortlist& shortlist) const {
  const std::optional<Candidates> kept = keep_listed(shortlist);
  return kept && !may_go_on(*kept, shortlist) ? kept : std::nullopt;
}

std::optional<Candidate> Sampler::draw(const Shortlist& shortlist, uint64_t noise_key) const {
  const std::optional<Candidates> kept = keep_listed(shortlist);
  if (!kept) return std::nullopt;
  // The best of the whole row, if it is kept, is the best of all that are kept, seen or not.
  const auto noisy_best = std::ranges::find(*kept, shortlist.noisy_best, &Candidate::token);
  if (noisy_best != kept->end()) return *noisy_best;
  if (may_go_on(*kept, shortlist)) return std::nullopt;
  return best_with_noise(*kept, noise_key);
}

// The part of the shortlist that the filters keep, unless that depends on tokens beyond it.
std::optional<Sampler::Candidates> Sampler::keep_listed(const Shortlist& shortlist) const {
  Candidates kept = keep_top_k(shortlist.candidates);
  if (top_p_ < 1) {
    if (top_k_ > 0 && may_go_on(kept, shortlist)) return std::nullopt;
    kept = keep_top_p(kept, top_k_ > 0 ? log_sum_of(kept) : shortlist.log_sum);
  }
  const size_t count = std::max<size_t>(keep_min_p(kept).size(), fewest_kept_);
  return shortlist.candidates.first(std::min(count, shortlist.candidates.size()));
}

Sampler::Candidates Sampler::keep_top_k(Candidates candidates) const {
  if (top_k_ == 0 || std::ssize(candidates) <= top_k_) return candidates;
  size_t count = top_k_;
  while (count < candidates.size() && candidates[count].score == candidates[top_k_ - 1].score) ++count;
  return candidates.first(count);
}

// A token stays if the better ones hold less than top_p between them.
Sampler::Candidates Sampler::keep_top_p(Candidates candidates, double log_sum) const {
  size_t count = 0;
  double mass = 0;
  do {
    mass += std::exp(candidates[count++].score - log_sum);
  } while (count < candidates.size() && mass < top_p_);
  return candidates.first(count);
}

Sampler::Candidates Sampler::keep_min_p(Candidates candidates) const {
  if (min_p_ == 0) return candidates;
  const double lowest = candidates.front().score + std::log(static_cast<double>(min_p_));
  const auto is_kept = [lowest](const Candidate& candidate) { return candidate.score >= lowest; };
  return {candidates.begin(), std::ranges::partition_point(candidates, is_kept)};
}

}  // namespace shardwise::worker
