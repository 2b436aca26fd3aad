#include "kernels/cpu/candidates.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

#include "kernels/noise.h"

namespace shardwise::kernels::cpu {
namespace {

constexpr auto kByRank = [](const Candidate& left, const Candidate& right) {
  return ranks_before(left, right);
};

}  // namespace

void CandidateFinder::answer(const Query& query, std::span<const LogitEdit> edits, const Row& row,
                             Answer& answer, std::span<Candidate> best) {
  const auto size = static_cast<int32_t>(row.logits.size());
  // The n-th largest of the groups' maxima is a floor for the n-th largest logit. With several groups for
  // each candidate it is a close one, so little is left to sort.
  const int32_t groups =
      round_up(std::clamp(static_cast<int32_t>(best.size()) * 4, 256, std::max(size, 256)), 16);
  maxima_.resize(groups);
  answer.candidate_count = 0;
  answer.finite = vectors_->fold_maxima(row.logits.data(), size, maxima_.data(), groups);
  if (!answer.finite) return;

  const int32_t probe = query.probe_token - row.first_token;
  answer.probe_logit = probe >= 0 && probe < size ? row.logits[probe] : 0;

  const std::span<const float> edited = apply_edits(edits, row);
  if (edited.data() != row.logits.data()) vectors_->fold_maxima(edited.data(), size, maxima_.data(), groups);
  if (query.wants_log_sum) {
    const float maximum = *std::ranges::max_element(maxima_);
    answer.log_sum = maximum / query.temperature;
    if (std::isfinite(maximum)) {
      answer.log_sum += std::log(vectors_->sum_exponentials(edited.data(), size, maximum, query.temperature));
    }
  }
  if (best.empty()) return;

  pool_.clear();
  query.noisy ? collect_noisy(query, edited, row, best.size())
              : collect_plain(query, edited, row, best.size());
  keep_best(best.size());
  std::ranges::sort(pool_, kByRank);
  std::ranges::copy(pool_, best.begin());
  answer.candidate_count = static_cast<int32_t>(pool_.size());
}

// Edits a copy, because other queries may be reading the same row.
std::span<const float> CandidateFinder::apply_edits(std::span<const LogitEdit> edits, const Row& row) {
  if (edits.empty()) return row.logits;
  edited_.assign(row.logits.begin(), row.logits.end());
  for (const LogitEdit& edit : edits) {
    const int32_t index = edit.token - row.first_token;
    if (index >= 0 && index < std::ssize(edited_)) edited_[index] = edit.apply(edited_[index]);
  }
  return edited_;
}

void CandidateFinder::collect_plain(const Query& query, std::span<const float> edited, const Row& row,
                                    size_t count) {
  const auto floor = maxima_.begin() + static_cast<std::ptrdiff_t>(count - 1);
  std::ranges::nth_element(maxima_, floor, std::greater());
  indices_.resize(edited.size() + 1);
  const int32_t found =
      vectors_->find_at_least(edited.data(), static_cast<int32_t>(edited.size()),
                              std::max(*floor, std::numeric_limits<float>::lowest()), indices_.data());
  for (const int32_t index : std::span(indices_).first(found)) {
    const float score = edited[index] / query.temperature;
    if (score > kBanned) pool_.push_back({row.first_token + index, score, row.logits[index]});
  }
}

void CandidateFinder::collect_noisy(const Query& query, std::span<const float> edited, const Row& row,
                                    size_t count) {
  float floor = kBanned;
  for (int32_t index = 0; index < std::ssize(edited); ++index) {
    const int32_t token = row.first_token + index;
    const float score = edited[index] / query.temperature;
    const uint64_t bits = random_bits(query.noise_key, token);
    // The leading zeros bound the noise, which spares nearly every token its two logarithms.
    const float most_noise = static_cast<float>(std::countl_zero(bits) + 2) * std::numbers::ln2_v<float>;
    if (score + most_noise <= floor) continue;
    pool_.push_back({token, score + gumbel_from_bits(bits), row.logits[index]});
    if (pool_.size() == 2 * count + 8) {
      keep_best(count);
      floor = pool_.back().score;
    }
  }
}

// If any are dropped, the worst of those kept is left last.
void CandidateFinder::keep_best(size_t count) {
  if (pool_.size() <= count) return;
  std::ranges::nth_element(pool_, pool_.begin() + static_cast<std::ptrdiff_t>(count - 1), kByRank);
  pool_.resize(count);
}

}  // namespace shardwise::kernels::cpu
