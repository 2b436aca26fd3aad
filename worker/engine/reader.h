// A sequence that is waiting for the logits of one row.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "kernels/batch.h"
#include "worker/engine/request.h"

namespace shardwise::worker {

// In place of an index into Questions::queries.
inline constexpr int32_t kNotAsked = -1;

struct Reader {
  enum class Purpose : uint8_t {
    kPromptLogprob,  // Of the prompt token at position + 1.
    kNextToken,
  };

  [[nodiscard]] Request& request() const { return *bundle->request; }
  [[nodiscard]] Sequence& sequence() const { return bundle->sequences[member]; }
  [[nodiscard]] uint64_t noise_key() const;

  // Adds a query about its row, and returns the query's index.
  int32_t ask(kernels::Query query, kernels::Questions& questions) const;
  // Adds the edits, and returns a query for the best token after them and the job's temperature.
  kernels::Query edited_query(std::span<const kernels::LogitEdit> edits, kernels::Questions& questions) const;
  // Fails the request if one of these answers shows a NaN or an infinite logit.
  void check_finite(std::initializer_list<int32_t> queries, const kernels::Answers& answers) const;
  // The job's top_logprobs best of a plain query's answer.
  [[nodiscard]] std::vector<wire::TokenLogprob> top_logprobs(const kernels::Answers& answers,
                                                             int32_t query) const;

  Bundle* bundle = nullptr;
  int32_t member = 0;  // Index into Bundle::sequences.
  Purpose purpose = Purpose::kNextToken;
  int32_t position = 0;
  int32_t output = 0;  // Index into Batch::output_rows.
};

}  // namespace shardwise::worker
