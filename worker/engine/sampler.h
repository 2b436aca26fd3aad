// transformers' temperature, top_k, top_p and min_p, applied to the best few scores of a row.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "comm/wire/job.h"
#include "kernels/batch.h"

namespace shardwise::worker {

// The best scores of one row, without noise.
struct Shortlist {
  std::span<const kernels::Candidate> candidates;  // In ranks_before order, and not empty.
  bool is_whole_row = false;                       // Every other token is banned.
  float log_sum = 0;                               // Of the whole row, if Sampler::needs_log_sum().
  int32_t noisy_best = -1;                         // The whole row's best token with noise, if it is known.
};

// A draw is the token with the best score + noise among those that the filters keep.
class Sampler {
 public:
  Sampler(const wire::Decoding& decoding, int32_t vocabulary_size);

  [[nodiscard]] bool is_greedy() const { return greedy_; }
  [[nodiscard]] float temperature() const { return temperature_; }
  // If not, the best token that the backend finds is the choice.
  [[nodiscard]] bool filters() const;

  // These three say what to ask of a row that is filtered.
  [[nodiscard]] int32_t shortlist_size() const;
  [[nodiscard]] bool needs_log_sum() const { return top_k_ == 0 && top_p_ < 1; }
  [[nodiscard]] bool wants_noisy_best() const;

  // Returns nothing if only a longer shortlist can settle the draw.
  [[nodiscard]] std::optional<kernels::Candidate> draw(const Shortlist& shortlist, uint64_t noise_key) const;

 private:
  using Candidates = std::span<const kernels::Candidate>;

  [[nodiscard]] bool needs_all_top_k() const;
  [[nodiscard]] Candidates keep_top_k(Candidates candidates) const;
  [[nodiscard]] Candidates keep_top_p(Candidates candidates, double log_sum) const;
  [[nodiscard]] Candidates keep_min_p(Candidates candidates) const;

  bool greedy_;
  float temperature_;
  int32_t top_k_;  // 0 keeps every token.
  float top_p_;
  float min_p_;
};

// The log-sum-exp of the scores, the first of which is the best.
double log_sum_of(std::span<const kernels::Candidate> candidates);

}  // namespace shardwise::worker
