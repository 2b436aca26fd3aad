// transformers' beam search, beam sampling and group beam search. Plain beams are a single group.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/batch.h"
#include "worker/engine/finished_beams.h"
#include "worker/engine/sampler.h"
#include "worker/engine/sequence.h"

namespace shardwise::worker {

// The tokens that may follow one beam.
struct BeamRow {
  struct Option {
    kernels::LogitEdit edit;  // It names the token, and applies to `logprob`.
    float logprob = 0;
  };

  std::vector<Option> options;  // In any order, with at least BeamSearch::options_needed() of the best.
  bool is_forced = false;       // Every option scores 0.
  float log_total = 0;          // Taken off every option's score, to renormalise the edited row.
  std::vector<wire::TokenLogprob> top_logprobs;
};

class BeamSearch {
 public:
  enum class Progress : uint8_t { kGoesOn, kFinished, kNoToken, kOverflow };

  // `rules` and `sampler` must outlive it.
  BeamSearch(const EditRules& rules, const Sampler& sampler, int32_t max_new_tokens);

  // When sampling, the best are those with the best score plus noise.
  [[nodiscard]] int64_t options_needed() const;

  // Rows come one at a time, and during a replay in different steps.
  BeamRow& row(int32_t beam) { return rows_[beam]; }
  void count_row() { ++rows_read_; }
  void forget_rows() { rows_read_ = 0; }
  [[nodiscard]] int32_t rows_read() const { return rows_read_; }

  // Takes one step, given a row for each of `beams`. If the search goes on, extensions() are the next beams.
  Progress advance(std::span<const Sequence> beams);
  [[nodiscard]] std::span<const Extension> extensions() const { return extensions_; }
  // Once it has finished: the job's outputs, best first.
  [[nodiscard]] std::vector<wire::OutputUpdate> outputs() const;

 private:
  struct LiveBeam {
    int32_t sequence = 0;
    float sum = 0;
    int32_t logprobs = LogprobTree::kRoot;
  };
  struct Group {
    std::vector<LiveBeam> live;  // Best first. None once the group is done.
    FinishedBeams finished;
  };
  // A live beam and one of its options.
  struct Choice {
    float key = 0;  // The sum, plus noise when sampling.
    float sum = 0;
    int32_t beam = 0;  // Index into Group::live.
    int32_t token = 0;
    float logprob = 0;
  };

  [[nodiscard]] bool is_diverse() const { return groups_.size() > 1; }
  [[nodiscard]] int64_t choices_per_step() const;
  [[nodiscard]] double score_of(float sum, int32_t length) const;
  [[nodiscard]] float option_score(const BeamRow::Option& option) const;
  [[nodiscard]] bool is_done(const Group& group, float best_sum) const;

  bool rank_choices(const Group& group, int32_t length);
  void advance_group(Group& group, std::span<const Sequence> beams);
  void finish(Group& group, const Choice& choice, std::span<const Sequence> beams);
  int32_t record_logprob(const Group& group, const Choice& choice);
  void count_chosen(int32_t token, int32_t times);

  const EditRules& rules_;
  const wire::Decoding& decoding_;
  const Sampler& sampler_;
  int32_t max_new_tokens_;
  int32_t group_size_;
  int32_t generated_ = 0;  // Counts the token that is being chosen.
  std::vector<Group> groups_;
  LogprobTree logprobs_;
  std::vector<BeamRow> rows_;  // [sequence]
  int32_t rows_read_ = 0;

  // These are of the latest step.
  std::vector<Extension> extensions_;
  std::vector<int32_t> chosen_;  // Sorted: the tokens of earlier groups.
  std::vector<Choice> choices_;
  std::vector<Choice> survivors_;
  std::vector<LiveBeam> next_live_;
};

}  // namespace shardwise::worker
