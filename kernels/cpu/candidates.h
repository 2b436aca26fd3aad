// Answers one query from one row of logits.
#pragma once

#include <span>
#include <vector>

#include "kernels/batch.h"
#include "kernels/cpu/vector_kernels.h"

namespace shardwise::kernels::cpu {

// Each thread has one, for its buffers.
class CandidateFinder {
 public:
  struct Row {
    std::span<const float> logits;
    int32_t first_token = 0;
  };

  explicit CandidateFinder(const VectorKernels& vectors) : vectors_(&vectors) {}

  // Fills in all but answer.first_candidate, and writes the candidates to the start of `best`, which is as
  // long as the query's count or the row, whichever is shorter.
  void answer(const Query& query, std::span<const LogitEdit> edits, const Row& row, Answer& answer,
              std::span<Candidate> best);

 private:
  std::span<const float> apply_edits(std::span<const LogitEdit> edits, const Row& row);
  void collect_plain(const Query& query, std::span<const float> edited, const Row& row, size_t count);
  void collect_noisy(const Query& query, std::span<const float> edited, const Row& row, size_t count);
  void keep_best(size_t count);

  const VectorKernels* vectors_;
  std::vector<float> edited_;
  std::vector<float> maxima_;
  std::vector<int32_t> indices_;
  std::vector<Candidate> pool_;
};

}  // namespace shardwise::kernels::cpu
