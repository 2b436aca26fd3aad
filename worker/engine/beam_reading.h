// The questions that one beam asks of its row of logits. Its edits apply to log-probabilities, so it needs
// the log-sum-exp of the unedited row as well as the best of the edited one.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "kernels/batch.h"
#include "worker/engine/reader.h"

namespace shardwise::worker {

class BeamReading {
 public:
  BeamReading(const Reader& reader, int32_t vocabulary_size, EditWriter& writer)
      : reader_(reader), vocabulary_size_(vocabulary_size), writer_(&writer) {}

  void ask(kernels::Questions& questions);
  // Gives the search the beam's row, or fails the request. Returns false if it must ask again.
  bool conclude(const kernels::Answers& answers);

 private:
  [[nodiscard]] BeamRow& row() const { return reader_.request().search->row(reader_.member); }
  [[nodiscard]] bool renormalises() const { return reader_.request().job.decoding.renormalize_logits; }
  [[nodiscard]] int32_t within_vocabulary(int64_t count) const;
  std::span<const kernels::LogitEdit> write_edits();
  void ask_plain(int64_t candidate_count, int32_t probe_token, kernels::Questions& questions);
  void ask_forced(std::span<const int32_t> forced, kernels::Questions& questions);
  void ask_edited(std::span<const kernels::LogitEdit> edits, kernels::Questions& questions);
  bool take_unedited(const kernels::Answers& answers);
  bool take_edited(const kernels::Answers& answers);
  [[nodiscard]] BeamRow::Option option_of(const kernels::Candidate& candidate) const;

  Reader reader_;
  int32_t vocabulary_size_;
  EditWriter* writer_;
  std::optional<float> log_sum_;
  bool edits_on_host_ = false;
  int32_t shortlist_size_ = 0;

  // Indexes into the latest questions.
  int32_t plain_query_ = kNotAsked;  // With forced tokens, the first of one query for each.
  int32_t edited_query_ = kNotAsked;
};

}  // namespace shardwise::worker
