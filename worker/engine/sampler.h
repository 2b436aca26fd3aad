// transformers' temperature, top_k, top_p and min_p, applied to the best few scores of a row.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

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
  using Candidates = std::span<const kernels::Candidate>;

  Sampler(const wire::Decoding& decoding, int32_t vocabulary_size);

  [[nodiscard]] bool is_greedy() const { return greedy_; }
  [[nodiscard]] float temperature() const { return temperature_; }
  // transformers' min_tokens_to_keep. With beams, it leaves each a token that does not end it.
  [[nodiscard]] int32_t fewest_kept() const { return fewest_kept_; }
  // Of the token that follows `length` others in the job's `sequence`-th sample or beam.
  [[nodiscard]] uint64_t noise_key(int32_t sequence, int32_t length) const;
  // If not, the best token that the backend finds is the choice.
  [[nodiscard]] bool filters() const;

  // These three say what to ask of a row that is filtered.
  [[nodiscard]] int32_t next_shortlist_size(int32_t previous) const;  // 0 has no previous.
  [[nodiscard]] bool needs_log_sum() const { return top_k_ == 0 && top_p_ < 1; }
  [[nodiscard]] bool wants_noisy_best() const;

  // `size` is how many candidates were asked for.
  [[nodiscard]] Shortlist shortlist_of(const kernels::Answers& answers, const kernels::Answer& answer,
                                       int32_t size) const;
  // What the filters keep of a row in which these tokens score 0 and the others are banned.
  [[nodiscard]] std::vector<kernels::Candidate> keep_of_equals(std::span<const int32_t> tokens) const;

  // These two return nothing if only a longer shortlist can tell.
  [[nodiscard]] std::optional<Candidates> keep(const Shortlist& shortlist) const;
  [[nodiscard]] std::optional<kernels::Candidate> draw(const Shortlist& shortlist, uint64_t noise_key) const;

 private:
  [[nodiscard]] std::optional<Candidates> keep_listed(const Shortlist& shortlist) const;
  [[nodiscard]] bool needs_all_top_k() const;
  [[nodiscard]] Candidates keep_top_k(Candidates candidates) const;
  [[nodiscard]] Candidates keep_top_p(Candidates candidates, double log_sum) const;
  [[nodiscard]] Candidates keep_min_p(Candidates candidates) const;

  int32_t vocabulary_size_;
  uint64_t seed_;
  int32_t fewest_kept_;
  bool greedy_;
  float temperature_;
  int32_t top_k_;  // 0 keeps every token.
  float top_p_;
  float min_p_;
};

// There must be a candidate.
kernels::Candidate best_with_noise(std::span<const kernels::Candidate> candidates, uint64_t noise_key);

}  // namespace shardwise::worker
