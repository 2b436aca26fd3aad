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
// From here up, min_p seldom keeps more tokens than a shortlist holds.
constexpr float kSelectiveMinP = 0.02F;

Candidate best_with_noise(std::span<const Candidate> candidates, uint64_t noise_key) {
  std::optional<Candidate> best;
  for (Candidate candidate : candidates) {
    candidate.score += kernels::gumbel_noise(noise_key, candidate.token);
    if (!best || ranks_before(candidate, *best)) best = candidate;
  }
  return *best;
}

}  // namespace

double log_sum_of(std::span<const Candidate> candidates) {
  const double best = candidates.front().score;
  double sum = 0;
  for (const Candidate& candidate : candidates) sum += std::exp(candidate.score - best);
  return best + std::log(sum);
}

Sampler::Sampler(const wire::Decoding& decoding, int32_t vocabulary_size)
    : greedy_(!decoding.do_sample || decoding.temperature < kLowestTemperature),
      temperature_(greedy_ ? 1 : decoding.temperature),
      top_k_(decoding.top_k < vocabulary_size ? decoding.top_k : 0),
      top_p_(decoding.top_p),
      min_p_(decoding.min_p) {}

bool Sampler::filters() const { return !greedy_ && (top_k_ > 0 || top_p_ < 1 || min_p_ > 0); }

// After top_k, top_p is a share of the mass of all k.
bool Sampler::needs_all_top_k() const { return top_k_ > 0 && (top_k_ <= kShortlistSize || top_p_ < 1); }

int32_t Sampler::shortlist_size() const { return needs_all_top_k() ? top_k_ + kTieMargin : kShortlistSize; }

bool Sampler::wants_noisy_best() const { return !needs_all_top_k() && min_p_ < kSelectiveMinP; }

std::optional<Candidate> Sampler::draw(const Shortlist& shortlist, uint64_t noise_key) const {
  if (greedy_) return shortlist.candidates.front();
  const auto may_go_on = [&](Candidates kept) {
    return !shortlist.is_whole_row && kept.size() == shortlist.candidates.size();
  };

  Candidates kept = keep_top_k(shortlist.candidates);
  if (top_p_ < 1) {
    if (top_k_ > 0 && may_go_on(kept)) return std::nullopt;
    kept = keep_top_p(kept, top_k_ > 0 ? log_sum_of(kept) : shortlist.log_sum);
  }
  kept = keep_min_p(kept);

  // The best of the whole row, if it is kept, is the best of all that are kept, seen or not.
  const auto noisy_best = std::ranges::find(kept, shortlist.noisy_best, &Candidate::token);
  if (noisy_best != kept.end()) return *noisy_best;
  if (may_go_on(kept)) return std::nullopt;
  return best_with_noise(kept, noise_key);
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
