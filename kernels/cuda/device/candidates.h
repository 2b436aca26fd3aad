// Launches the search for each query's best tokens. Pointers are to device memory.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/cuda/layout/gpu_layout.h"

namespace shardwise::kernels::cuda {

// What one slice of the vocabulary adds to an answer.
struct SliceSummary {
  float maximum;
  float sum;     // Of exp(score - maximum).
  float poison;  // NaN if a logit is not finite, and otherwise 0.
};

struct Search {
  Query query;  // With no more candidates than there are tokens.
  int32_t first_candidate;
  size_t scratch_offset;  // Each slice's summary, then each slice's candidates.

  [[nodiscard]] constexpr int32_t slice_candidates() const {
    return query.candidate_count < kSliceTokens ? query.candidate_count : kSliceTokens;
  }
  [[nodiscard]] constexpr size_t scratch_bytes(int32_t slices) const {
    return slices * (sizeof(SliceSummary) + slice_candidates() * sizeof(Candidate));
  }
};

struct SearchArguments {
  const Search* searches;
  int32_t search_count;
  const LogitEdit* edits;
  RowsView logits;
  int32_t first_output;  // That of the first row of logits.
  Range held;
  std::byte* scratch;
  Answer* answers;        // One for each search.
  Candidate* candidates;  // Each answer's, in no order.

  [[nodiscard]] constexpr int32_t slices() const { return divide_up(held.size(), kSliceTokens); }
};

void launch_searches(const SearchArguments& arguments, cudaStream_t stream);

}  // namespace shardwise::kernels::cuda
