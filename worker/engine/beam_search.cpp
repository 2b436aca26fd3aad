#include "worker/engine/beam_search.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <tuple>
#include <utility>

#include "kernels/noise.h"

namespace shardwise::worker {
namespace {

constexpr double kLargestFloat = std::numeric_limits<float>::max();
// transformers' score for an output that no beam has filled.
constexpr float kPlaceholderScore = -1e9F;

}  // namespace

// Every group starts from the prompt, which is one sequence.
BeamSearch::BeamSearch(const EditRules& rules, const Sampler& sampler, int32_t max_new_tokens)
    : rules_(rules),
      decoding_(rules.job.decoding),
      sampler_(sampler),
      max_new_tokens_(max_new_tokens),
      group_size_(decoding_.num_beams / decoding_.num_beam_groups),
      groups_(decoding_.num_beam_groups, Group{{LiveBeam{}}, FinishedBeams(group_size_)}),
      rows_(decoding_.num_beams) {}

// Enough that a group can be refilled even if each of its beams picks every end token.
int64_t BeamSearch::choices_per_step() const { return int64_t{sampler_.fewest_kept()} * group_size_; }

// One beam may have to refill its group, after losing its end tokens and those that earlier groups chose.
int64_t BeamSearch::options_needed() const {
  return sampler_.is_greedy() ? decoding_.num_beams + std::ssize(rules_.end_tokens) : choices_per_step();
}

double BeamSearch::score_of(float sum, int32_t length) const {
  const double divisor = std::pow(static_cast<double>(length), static_cast<double>(decoding_.length_penalty));
  return sum / std::max(divisor, std::numeric_limits<double>::min());
}

// The diversity penalty comes after the bias, and before the repetition penalty.
float BeamSearch::option_score(const BeamRow::Option& option) const {
  kernels::LogitEdit edit = option.edit;
  const auto [first, last] = std::equal_range(chosen_.begin(), chosen_.end(), edit.token);
  const float biased = option.logprob + std::exchange(edit.bias, 0);
  const float penalty = first == last ? 0 : decoding_.diversity_penalty * static_cast<float>(last - first);
  return edit.apply(biased - penalty) / sampler_.temperature();
}

BeamSearch::Progress BeamSearch::advance(std::span<const Sequence> beams) {
  ++generated_;
  rows_read_ = 0;
  extensions_.clear();
  chosen_.clear();
  for (Group& group : groups_) {
    if (!group.live.empty()) {
      if (!rank_choices(group, beams.front().length())) return Progress::kOverflow;
      advance_group(group, beams);
    } else if (decoding_.pad_token || !decoding_.end_tokens.empty()) {
      count_chosen(decoding_.pad_token ? *decoding_.pad_token : decoding_.end_tokens.front(), group_size_);
    }
  }
  if (!extensions_.empty()) return Progress::kGoesOn;
  const auto has_output = [](const Group& group) { return !group.finished.beams().empty(); };
  return std::ranges::any_of(groups_, has_output) ? Progress::kFinished : Progress::kNoToken;
}

// Leaves the step's choices in choices_, best first. With noise, that is the order of draws without
// replacement. Returns false if a sum overflows.
bool BeamSearch::rank_choices(const Group& group, int32_t length) {
  choices_.clear();
  for (int32_t index = 0; index < std::ssize(group.live); ++index) {
    const LiveBeam& beam = group.live[index];
    const BeamRow& row = rows_[beam.sequence];
    const uint64_t noise_key = sampler_.noise_key(beam.sequence, length);
    for (const BeamRow::Option& option : row.options) {
      const float sum = beam.sum + ((row.is_forced ? 0 : option_score(option)) - row.log_total);
      if (sum == kernels::kBanned) continue;
      if (!std::isfinite(sum)) return false;
      const int32_t token = option.edit.token;
      const float noise = sampler_.is_greedy() ? 0 : kernels::gumbel_noise(noise_key, token);
      choices_.push_back({sum + noise, sum, index, token, option.logprob});
    }
  }
  const auto ranks_before = [](const Choice& left, const Choice& right) {
    return std::tie(right.key, left.beam, left.token) < std::tie(left.key, right.beam, right.token);
  };
  const auto end = choices_.begin() + std::min<int64_t>(choices_per_step(), std::ssize(choices_));
  std::nth_element(choices_.begin(), end, choices_.end(), ranks_before);
  choices_.erase(end, choices_.end());
  std::sort(choices_.begin(), choices_.end(), ranks_before);
  return true;
}

void BeamSearch::advance_group(Group& group, std::span<const Sequence> beams) {
  const bool is_last = generated_ == max_new_tokens_;
  survivors_.clear();
  for (int32_t rank = 0; rank < std::ssize(choices_); ++rank) {
    const Choice& choice = choices_[rank];
    if (!rules_.ends_output(choice.token) && (!is_last || is_diverse())) {
      survivors_.push_back(choice);
    } else if (rank < group_size_) {
      finish(group, choice, beams);
    }
  }
  if (!sampler_.is_greedy()) std::ranges::stable_sort(survivors_, std::greater(), &Choice::sum);
  survivors_.resize(std::min<size_t>(survivors_.size(), group_size_));

  const bool done = survivors_.empty() || is_done(group, (is_diverse() ? choices_ : survivors_).front().sum);
  next_live_.clear();
  for (const Choice& choice : survivors_) {
    if (is_diverse()) count_chosen(choice.token, 1);
    if (done) continue;
    if (is_last) {
      finish(group, choice, beams);
      continue;
    }
    next_live_.push_back(
        {static_cast<int32_t>(extensions_.size()), choice.sum, record_logprob(group, choice)});
    extensions_.push_back({.parent = group.live[choice.beam].sequence, .token = choice.token});
  }
  group.live.swap(next_live_);
}

bool BeamSearch::is_done(const Group& group, float best_sum) const {
  if (!group.finished.is_full()) return false;
  if (decoding_.early_stopping == wire::EarlyStopping::kTrue) return true;
  const bool looks_ahead =
      decoding_.early_stopping == wire::EarlyStopping::kNever && decoding_.length_penalty > 0;
  return !group.finished.would_keep(score_of(best_sum, looks_ahead ? max_new_tokens_ : generated_));
}

void BeamSearch::finish(Group& group, const Choice& choice, std::span<const Sequence> beams) {
  const double score = score_of(choice.sum, generated_);
  if (!group.finished.would_keep(score)) return;
  const std::vector<int32_t>& history = beams[group.live[choice.beam].sequence].tokens;
  const bool stops = rules_.ends_output(choice.token);
  FinishedBeam beam{.score = score,
                    .tokens = std::vector(history.end() - (generated_ - 1), history.end()),
                    .logprobs = record_logprob(group, choice),
                    .reason = stops ? wire::FinishReason::kStop : wire::FinishReason::kLength};
  // transformers writes the first end token after a group's beam, whichever one ended it.
  beam.tokens.push_back(stops && is_diverse() ? decoding_.end_tokens.front() : choice.token);
  group.finished.add(std::move(beam));
}

int32_t BeamSearch::record_logprob(const Group& group, const Choice& choice) {
  if (!decoding_.logprobs) return LogprobTree::kRoot;
  const LiveBeam& parent = group.live[choice.beam];
  return logprobs_.add(parent.logprobs, choice.logprob, rows_[parent.sequence].top_logprobs);
}

void BeamSearch::count_chosen(int32_t token, int32_t times) {
  chosen_.insert(std::upper_bound(chosen_.begin(), chosen_.end(), token), times, token);
}

// If bans or forced tokens leave too few sequences, the last is repeated.
std::vector<wire::OutputUpdate> BeamSearch::outputs() const {
  FinishedBeams best(rules_.job.output_count);
  for (const Group& group : groups_) {
    const std::vector<FinishedBeam>& beams = group.finished.beams();
    std::for_each(beams.rbegin(), beams.rend(), [&best](const FinishedBeam& beam) { best.add(beam); });
  }
  std::vector<wire::OutputUpdate> outputs;
  for (int32_t index = 0; index < rules_.job.output_count; ++index) {
    const bool exists = index < std::ssize(best.beams());
    const FinishedBeam& beam = exists ? best.beams()[index] : best.beams().back();
    const auto score = static_cast<float>(std::clamp(beam.score, -kLargestFloat, kLargestFloat));
    outputs.push_back({.index = index,
                       .tokens = beam.tokens,
                       .logprobs = logprobs_.path_to(beam.logprobs),
                       .finish_reason = beam.reason,
                       .score = exists ? score : std::min(score, kPlaceholderScore)});
  }
  return outputs;
}

}  // namespace shardwise::worker
