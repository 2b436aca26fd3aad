#include "kernels/cuda/head.h"

#include <algorithm>

#include "kernels/step_layout.h"

namespace shardwise::kernels::cuda {

void Head::answer(const TopCandidates& op, const Questions& questions, Answers& answers) {
  make_room_for_answers(questions, op.held.size(), answers);
  const RowsView logits = RowsView::of(shard_.layout().logits, shard_.at(0));
  SearchArguments all{.logits = logits, .held = op.held, .scratch = shard_.at(shard_.layout().slice_results)};
  plan_searches(questions, answers, all.slices());

  questions_.start(Parcel::room_for<Search>(searches_.size()) +
                   Parcel::room_for<LogitEdit>(questions.edits.size()));
  answers_.start(Parcel::room_for<Answer>(searches_.size()) +
                 Parcel::room_for<Candidate>(answers.candidates.size()));
  all.searches = questions_.add(searches_);
  all.edits = questions_.add(questions.edits);
  all.answers = answers_.add_room<Answer>(searches_.size());
  all.candidates = answers_.add_room<Candidate>(answers.candidates.size());
  questions_.upload();

  for (HeadChunk chunk; chunk.queries.end < std::ssize(searches_);) {
    chunk = head_chunk(questions, chunk.queries.end, kLogitRows);
    multiplier_.multiply({.rows = chunk.outputs.size(),
                          .input = shard_.view(op.input).from(chunk.outputs.begin),
                          .matrix = shard_.matrix(op.head),
                          .bias = shard_.vector(op.bias),
                          .output = logits});
    all.first_output = chunk.outputs.begin;
    search(chunk.queries, all);
  }

  answers_.download();
  std::copy_n(answers_.on_host(all.answers), answers.answers.size(), answers.answers.begin());
  std::copy_n(answers_.on_host(all.candidates), answers.candidates.size(), answers.candidates.begin());
  for (const Answer& answer : answers.answers) {
    std::ranges::sort(
        std::span(answers.candidates).subspan(answer.first_candidate, answer.candidate_count),
        [](const Candidate& left, const Candidate& right) { return ranks_before(left, right); });
  }
}

// Searches take the scratch in turn, and start it again when it is full.
void Head::plan_searches(const Questions& questions, const Answers& answers, int32_t slices) {
  searches_.clear();
  size_t used = 0;
  for (const Answer& room : answers.answers) {
    Search search{.query = questions.queries[searches_.size()], .first_candidate = room.first_candidate};
    search.query.candidate_count = room.candidate_count;
    if (used + search.scratch_bytes(slices) > shard_.layout().slice_result_bytes) used = 0;
    search.scratch_offset = used;
    used += search.scratch_bytes(slices);
    searches_.push_back(search);
  }
}

// One launch for each filling of the scratch.
void Head::search(Range queries, const SearchArguments& all) const {
  for (int32_t first = queries.begin, end = first; first < queries.end; first = end) {
    do ++end;
    while (end < queries.end && searches_[end].scratch_offset != 0);
    SearchArguments some = all;
    some.searches += first;
    some.answers += first;
    some.search_count = end - first;
    launch_searches(some, stream_.get());
  }
}

}  // namespace shardwise::kernels::cuda
