#include "tests/worker/engine/fake_model.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <stdexcept>

#include "kernels/noise.h"

namespace shardwise::worker {
namespace {

using kernels::kBlockTokens;

void require(bool holds, const char* message) {
  if (!holds) throw std::logic_error(message);
}

uint64_t hash_of(std::span<const int32_t> source) {
  uint64_t hash = 0;
  for (const int32_t token : source) hash = kernels::random_bits(hash, token);
  return hash;
}

}  // namespace

std::vector<float> FakeModel::logits(std::span<const int32_t> source, std::span<const int32_t> tokens) const {
  uint64_t context = hash_of(source);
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
    : model_(model),
      step_rows_(limits.step_rows),
      has_encoder_(limits.source_length > 0),
      slots_(size_t{kBlockTokens} * limits.block_count) {}

const kernels::Answers& FakeExecutor::run(const StepPlan& plan) {
  if (plan.batch.tokens.empty()) {
    require(plan.batch.block_copies.empty() && plan.encoder_batch.tokens.empty(), "a follow-up has work");
    ++follow_ups;
  } else {
    ++step_;
    run_encoder(plan.encoder_batch);
    run_batch(plan.batch);
    last_batch = plan.batch;
  }
  require(std::ranges::is_sorted(plan.questions.queries, {}, &kernels::Query::output),
          "queries out of order");
  answers_.answers.clear();
  answers_.candidates.clear();
  for (const kernels::Query& query : plan.questions.queries) answer(query, plan.questions);
  most_candidates = std::max<int64_t>(most_candidates, std::ssize(answers_.candidates));
  queries += std::ssize(plan.questions.queries);
  last_questions = plan.questions;
  return answers_;
}

FakeExecutor::Slot& FakeExecutor::slot_of(const kernels::Batch& batch, int32_t first_block,
                                          int32_t position) {
  const int32_t block = batch.block_tables.at(first_block + position / kBlockTokens);
  highest_block = std::max(highest_block, block);
  return slots_.at(block * kBlockTokens + position % kBlockTokens);
}

void FakeExecutor::write_rows(const kernels::Batch& batch, bool is_of_source) {
  int32_t row = 0;
  for (const kernels::SequenceRows& sequence : batch.sequences) {
    require(sequence.first_row == row && sequence.row_count > 0, "a gap between sequences, or an empty one");
    for (int32_t offset = 0; offset < sequence.row_count; ++offset) {
      Slot& slot = slot_of(batch, sequence.first_block, sequence.first_position + offset);
      require(slot.step != step_, "two rows write one slot");
      slot = {.token = batch.tokens.at(row++), .is_of_source = is_of_source, .step = step_};
    }
  }
  require(row == std::ssize(batch.tokens), "rows belong to no sequence");
}

void FakeExecutor::run_encoder(const kernels::Batch& batch) {
  encoder_rows += std::ssize(batch.tokens);
  require(std::ssize(batch.tokens) <= step_rows_ || batch.sources.size() == 1, "too many rows to encode");
  const auto is_same = [](const kernels::SequenceRows& sequence, const kernels::SourceRows& source) {
    return sequence.first_position == 0 && sequence.first_row == source.first_row &&
           sequence.row_count == source.row_count && source.row_count == source.length &&
           sequence.first_block == source.first_block;
  };
  require(std::ranges::equal(batch.sequences, batch.sources, is_same),
          "a source is not listed twice and whole");
  require(batch.output_rows.empty() && batch.block_copies.empty(), "the encoder has outputs or copies");
  write_rows(batch, /*is_of_source=*/true);
}

std::vector<int32_t> FakeExecutor::read_source(const kernels::Batch& batch,
                                               const kernels::SourceRows& source) {
  std::vector<int32_t> tokens(source.length);
  for (int32_t position = 0; position < source.length; ++position) {
    const Slot& slot = slot_of(batch, source.first_block, position);
    require(slot.is_of_source, "a source's slot was not written by the encoder");
    tokens[position] = slot.token;
  }
  return tokens;
}

void FakeExecutor::run_batch(const kernels::Batch& batch) {
  rows += std::ssize(batch.tokens);
  copies += std::ssize(batch.block_copies);
  require(std::ssize(batch.tokens) <= step_rows_, "too many rows");
  for (const kernels::BlockCopy& copy : batch.block_copies) {
    for (int32_t slot = 0; slot < copy.slots; ++slot) {
      slots_.at(copy.destination * kBlockTokens + slot) = slots_.at(copy.source * kBlockTokens + slot);
    }
  }
  write_rows(batch, /*is_of_source=*/false);

  outputs_.clear();
  std::vector<int32_t> seen;
  std::vector<int32_t> source;
  std::set<int32_t> source_blocks;
  int32_t source_end = 0;
  uint64_t source_hash = 0;
  for (const kernels::SequenceRows& sequence : batch.sequences) {
    if (has_encoder_ && sequence.first_row == source_end) {
      const kernels::SourceRows& next = batch.sources.at(source_blocks.size());
      require(next.first_row == source_end, "a gap between sources");
      require(source_blocks.insert(batch.block_tables.at(next.first_block)).second,
              "a source's rows are apart");
      source = read_source(batch, next);
      source_hash = hash_of(source);
      source_end += next.row_count;
    }
    require(!has_encoder_ || sequence.first_row + sequence.row_count <= source_end, "rows have no source");
    seen.clear();
    uint64_t context = source_hash;
    for (int32_t position = 0; position < sequence.first_position + sequence.row_count; ++position) {
      Slot& slot = slot_of(batch, sequence.first_block, position);
      seen.push_back(slot.token);
      context = context * 1000003 + slot.token + 1;
      if (position < sequence.first_position) {
        require(slot.context == context, "a slot was computed after other tokens");
        continue;
      }
      slot.context = context;
      const int32_t row = sequence.first_row + position - sequence.first_position;
      if (outputs_.size() < batch.output_rows.size() && batch.output_rows[outputs_.size()] == row) {
        outputs_.push_back(model_.logits(source, seen));
      }
    }
  }
  require(source_blocks.size() == batch.sources.size(), "a source has no rows");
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
