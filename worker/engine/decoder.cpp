#include "worker/engine/decoder.h"

namespace shardwise::worker {
namespace {

// A plan takes no more readers once it has this many candidates and edits, which come to about 16 MB.
constexpr int64_t kPlanBudget = 1 << 20;

// Keeps the vectors' memory for the next plan.
void clear(kernels::Batch& batch) {
  batch.tokens.clear();
  batch.sequences.clear();
  batch.sources.clear();
  batch.block_tables.clear();
  batch.block_copies.clear();
  batch.output_rows.clear();
}

void clear(StepPlan& plan) {
  clear(plan.encoder_batch);
  clear(plan.batch);
  plan.questions.queries.clear();
  plan.questions.edits.clear();
}

}  // namespace

void Decoder::run(StepPlan& plan, std::span<const Reader> readers) {
  for (const Reader& reader : readers) {
    if (reader.purpose == Reader::Purpose::kNextToken && reader.request().has_beams()) {
      readings_.emplace_back(BeamReading(reader, vocabulary_size_, writer_));
    } else {
      readings_.emplace_back(Reading(reader, vocabulary_size_, writer_));
    }
  }
  do {
    const size_t asked = ask(plan.questions);
    const kernels::Answers& answers = executor_.run(plan);
    const auto conclude = [&answers](auto& reading) { return reading.conclude(answers); };
    size_t unsettled = 0;
    for (size_t index = 0; index < asked; ++index) {
      if (!std::visit(conclude, readings_[index])) readings_[unsettled++] = readings_[index];
    }
    readings_.erase(readings_.begin() + unsettled, readings_.begin() + asked);
    clear(plan);
  } while (!readings_.empty());
}

size_t Decoder::ask(kernels::Questions& questions) {
  size_t asked = 0;
  size_t counted_queries = 0;
  int64_t candidates = 0;
  while (asked < readings_.size() && candidates + std::ssize(questions.edits) < kPlanBudget) {
    std::visit([&questions](auto& reading) { reading.ask(questions); }, readings_[asked++]);
    for (; counted_queries < questions.queries.size(); ++counted_queries) {
      candidates += questions.queries[counted_queries].candidate_count;
    }
  }
  return asked;
}

}  // namespace shardwise::worker
