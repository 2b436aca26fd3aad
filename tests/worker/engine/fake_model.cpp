#include "tests/worker/engine/fake_model.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "kernels/noise.h"

namespace shardwise::worker {
namespace {

using kernels::kBlockTokens;

void require(bool holds, const char* message) {
  if (!holds) throw std::logic_error(message);
}

}  // namespace

std::vector<float> FakeModel::logits(std::span<const int32_t> tokens) const {
  uint64_t context = 0;
  bool poisoned = false;
  for (const int32_t token : tokens) {
    context = context * 1000003 + token + 1;
    poisoned |= token == poison_token;
  }
  std::vector<float> row(vocabulary_size);
  for (int32_t token = 0; token < vocabulary_size; ++token) {
    const float uniform = static_cast<float>(kernels::random_bits(context, token) >> 40) * 0x1p-24F;
    row[token] = has_ties ? std::round(spread * (uniform - 0.5F)) : spread * (uniform - 0.5F);
  }
  if (poisoned) row.back() = NAN;
  return row;
}

FakeExecutor::FakeExecutor(const FakeModel& model, const EngineLimits& limits)
    : model_(model), step_rows_(limits.step_rows), slots_(size_t{kBlockTokens} * limits.block_count) {}

const kernels::Answers& FakeExecutor::run(const StepPlan& plan) {
  if (plan.batch.tokens.empty()) {
    require(plan.batch.block_copies.empty(), "a follow-up copies blocks");
    ++follow_ups;
  } else {
    run_batch(plan.batch);
  }
  require(std::ranges::is_sorted(plan.questions.queries, {}, &kernels::Query::output),
          "queries out of order");
  answers_.answers.clear();
  answers_.candidates.clear();
  for (const kernels::Query& query : plan.questions.queries) answer(query, plan.questions);
  most_candidates = std::max<int64_t>(most_candidates, std::ssize(answers_.candidates));
  last_questions = plan.questions;
  return answers_;
}

FakeExecutor::Slot& FakeExecutor::slot_of(const kernels::Batch& batch, const kernels::SequenceRows& sequence,
                                          int32_t position) {
  const int32_t block = batch.block_tables.at(sequence.first_block + position / kBlockTokens);
  highest_block = std::max(highest_block, block);
  return slots_.at(block * kBlockTokens + position % kBlockTokens);
}

void FakeExecutor::run_batch(const kernels::Batch& batch) {
  ++step_;
  rows += std::ssize(batch.tokens);
  require(std::ssize(batch.tokens) <= step_rows_, "too many rows");
  for (const kernels::BlockCopy& copy : batch.block_copies) {
    for (int32_t slot = 0; slot < copy.slots; ++slot) {
      slots_.at(copy.destination * kBlockTokens + slot) = slots_.at(copy.source * kBlockTokens + slot);
    }
  }

  int32_t row = 0;
  for (const kernels::SequenceRows& sequence : batch.sequences) {
    require(sequence.first_row == row && sequence.row_count > 0, "a gap between sequences, or an empty one");
    for (int32_t offset = 0; offset < sequence.row_count; ++offset) {
      Slot& slot = slot_of(batch, sequence, sequence.first_position + offset);
      require(slot.step != step_, "two rows write one slot");
      slot = {.token = batch.tokens.at(row++), .step = step_};
    }
  }
  require(row == std::ssize(batch.tokens), "rows belong to no sequence");

  outputs_.clear();
  std::vector<int32_t> seen;
  for (const kernels::SequenceRows& sequence : batch.sequences) {
    seen.clear();
    uint64_t context = 0;
    for (int32_t position = 0; position < sequence.first_position + sequence.row_count; ++position) {
      Slot& slot = slot_of(batch, sequence, position);
      seen.push_back(slot.token);
      context = context * 1000003 + slot.token + 1;
      if (position < sequence.first_position) {
        require(slot.context == context, "a slot was computed after other tokens");
        continue;
      }
      slot.context = context;
      row = sequence.first_row + position - sequence.first_position;
      if (outputs_.size() < batch.output_rows.size() && batch.output_rows[outputs_.size()] == row) {
        outputs_.push_back(model_.logits(seen));
      }
    }
  }
  require(outputs_.size() == batch.output_rows.size(), "output rows out of order");
}

void FakeExecutor::answer(const kernels::Query& query, const kernels::Questions& questions) {
  const std::vector<float>& logits = outputs_.at(query.output);
  kernels::Answer& result = answers_.answers.emplace_back();
  result.finite = std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); });
  if (!result.finite) return;

  std::vector<float> scores = logits;
  std::vector<bool> edited(logits.size());
  for (const kernels::LogitEdit& edit :
       std::span(questions.edits).subspan(query.first_edit, query.edit_count)) {
    require(!edited.at(edit.token), "a token is edited twice");
    edited[edit.token] = true;
    scores[edit.token] = edit.apply(logits[edit.token]);
    require(!std::isnan(scores[edit.token]), "an edit makes a NaN");
  }
  for (float& score : scores) score /= query.temperature;

  // What was not asked for is NaN, so that using it shows.
  result.probe_logit = query.probe_token == -1 ? NAN : logits.at(query.probe_token);
  result.log_sum = NAN;
  if (query.wants_log_sum) {
    const double best = std::ranges::max(scores);
    double sum = 0;
    for (const float score : scores) sum += std::exp(score - best);
    result.log_sum = static_cast<float>(best + std::log(sum));
  }

  std::vector<kernels::Candidate> ranked;
  ranked.reserve(scores.size());
  for (int32_t token = 0; token < std::ssize(scores); ++token) {
    const float noise = query.noisy ? kernels::gumbel_noise(query.noise_key, token) : 0;
    if (scores[token] != -INFINITY) ranked.push_back({token, scores[token] + noise, logits[token]});
  }
  result.first_candidate = static_cast<int32_t>(answers_.candidates.size());
  result.candidate_count = std::min(query.candidate_count, static_cast<int32_t>(ranked.size()));
  const auto end = ranked.begin() + result.candidate_count;
  std::partial_sort(ranked.begin(), end, ranked.end(), kernels::ranks_before);
  answers_.candidates.insert(answers_.candidates.end(), ranked.begin(), end);
}

}  // namespace shardwise::worker
