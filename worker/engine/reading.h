// The questions that a sample or a prompt token asks of its row of logits, and what it makes of the answers.
#pragma once

#include <cstdint>
#include <optional>

#include "kernels/batch.h"
#include "worker/engine/reader.h"

namespace shardwise::worker {

class Reading {
 public:
  Reading(const Reader& reader, int32_t vocabulary_size, EditWriter& writer)
      : reader_(reader), vocabulary_size_(vocabulary_size), writer_(&writer) {}

  void ask(kernels::Questions& questions);
  // Gives the sequence its token or log-probability, or fails its request. Returns false if it must ask
  // again.
  bool conclude(const kernels::Answers& answers);

 private:
  void ask_for_choice(kernels::Questions& questions);
  void ask_for_logprobs(kernels::Questions& questions);
  void choose_among_forced(std::span<const int32_t> forced);
  std::optional<kernels::Candidate> choose(const kernels::Answers& answers);
  void record_logprob(float logit, const kernels::Answers& answers, wire::Logprobs& logprobs) const;

  Reader reader_;
  int32_t vocabulary_size_;
  EditWriter* writer_;
  int32_t shortlist_size_ = 0;  // 0 until the first question.
  int32_t noisy_best_ = -1;
  int32_t known_token_ = -1;  // A prompt token or a forced one, whose logit is probed.

  // Indexes into the latest questions.
  int32_t choice_query_ = kNotAsked;
  int32_t noisy_query_ = kNotAsked;
  int32_t plain_query_ = kNotAsked;  // Without edits, temperature or noise.
};

}  // namespace shardwise::worker
