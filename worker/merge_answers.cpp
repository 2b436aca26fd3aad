#include "worker/merge_answers.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace shardwise::worker {
namespace {

float add_log_sums(float left, float right) {
  const auto [smaller, larger] = std::minmax(left, right);
  return std::isinf(larger) ? larger : larger + std::log1p(std::exp(smaller - larger));
}

}  // namespace

kernels::Answers merge_answers(const kernels::Questions& questions, std::span<const kernels::Answers> parts) {
  kernels::Answers merged;
  std::vector<kernels::Candidate> best;
  std::vector<kernels::Candidate> longer;
  for (size_t index = 0; index < questions.queries.size(); ++index) {
    kernels::Answer whole{.first_candidate = static_cast<int32_t>(merged.candidates.size()),
                          .log_sum = -std::numeric_limits<float>::infinity()};
    best.clear();
    for (const kernels::Answers& part : parts) {
      const kernels::Answer& answer = part.answers[index];
      whole.finite &= answer.finite;
      whole.probe_logit += answer.probe_logit;
      whole.log_sum = add_log_sums(whole.log_sum, answer.log_sum);
      longer.clear();
      std::ranges::merge(best, part.candidates_of(answer), std::back_inserter(longer), kernels::ranks_before);
      longer.resize(std::min<size_t>(longer.size(), questions.queries[index].candidate_count));
      best.swap(longer);
    }
    whole.candidate_count = static_cast<int32_t>(best.size());
    merged.answers.push_back(whole);
    merged.candidates.insert(merged.candidates.end(), best.begin(), best.end());
  }
  return merged;
}

}  // namespace shardwise::worker
