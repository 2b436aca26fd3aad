#include "worker/engine/reader.h"

#include <fmt/core.h>

#include <algorithm>

namespace shardwise::worker {

// Samples are told apart by their bundles, and beams by their places in one.
uint64_t Reader::noise_key() const {
  return request().sampler.noise_key(bundle->index + member, bundle->length());
}

int32_t Reader::ask(kernels::Query query, kernels::Questions& questions) const {
  query.output = output;
  questions.queries.push_back(query);
  return static_cast<int32_t>(questions.queries.size() - 1);
}

kernels::Query Reader::edited_query(std::span<const kernels::LogitEdit> edits,
                                    kernels::Questions& questions) const {
  const kernels::Query query{.candidate_count = 1,
                             .first_edit = static_cast<int32_t>(questions.edits.size()),
                             .edit_count = static_cast<int32_t>(edits.size()),
                             .temperature = request().sampler.temperature()};
  questions.edits.insert(questions.edits.end(), edits.begin(), edits.end());
  return query;
}

void Reader::check_finite(std::initializer_list<int32_t> queries, const kernels::Answers& answers) const {
  for (const int32_t query : queries) {
    if (query == kNotAsked || answers.answers[query].finite) continue;
    sequence().table->distrust();  // The fault may be in any block that the row read.
    request().fail(
        /*invalid_request=*/false,
        fmt::format("the model gave a NaN or infinite logit after token {} of the sequence", position + 1));
  }
}

std::vector<wire::TokenLogprob> Reader::top_logprobs(const kernels::Answers& answers, int32_t query) const {
  const kernels::Answer& plain = answers.answers[query];
  const int32_t count = std::min(request().job.decoding.top_logprobs, plain.candidate_count);
  std::vector<wire::TokenLogprob> best;
  best.reserve(count);
  for (const kernels::Candidate& candidate : answers.candidates_of(plain).first(count)) {
    best.push_back({.token = candidate.token, .logprob = candidate.logit - plain.log_sum});
  }
  return best;
}

}  // namespace shardwise::worker
