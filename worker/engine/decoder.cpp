#include "worker/engine/decoder.h"

namespace shardwise::worker {
namespace {

// A plan takes no more readers once it has this many candidates and edits, which come to about 16 MB.
constexpr int64_t kPlanBudget = 1 << 20;

// Keeps the vectors' memory for the next plan.
void clear(StepPlan& plan) {
  plan.batch.tokens.clear();
  plan.batch.sequences.clear();
  plan.batch.block_tables.clear();
  plan.batch.block_copies.clear();
  plan.batch.output_rows.clear();
  plan.questions.queries.clear();
  plan.questions.edits.clear();
}

}  // namespace

void Decoder::run(StepPlan& plan, std::span<const Reader> readers) {
  for (const Reader& reader : readers) readings_.emplace_back(reader, vocabulary_size_);
  do {
    const size_t asked = ask(plan.questions);
    const kernels::Answers& answers = executor_.run(plan);
    size_t unsettled = 0;
    for (size_t index = 0; index < asked; ++index) {
      if (!readings_[index].conclude(answers)) readings_[unsettled++] = readings_[index];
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
    readings_[asked++].ask(questions, writer_);
    for (; counted_queries < questions.queries.size(); ++counted_queries) {
      candidates += questions.queries[counted_queries].candidate_count;
    }
  }
  return asked;
}

}  // namespace shardwise::worker
