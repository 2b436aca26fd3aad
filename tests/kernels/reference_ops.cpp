#include "tests/kernels/reference_ops.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "kernels/noise.h"

namespace shardwise::kernels::reference {
namespace {

double dot(const Vector& left, const Vector& right) {
  return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
}

}  // namespace

Vector project(const Vector& input, const Table& weights, const Vector& bias) {
  Vector output;
  for (const Vector& row : weights)
    output.push_back(dot(input, row) + (bias.empty() ? 0 : bias[output.size()]));
  return output;
}

double activate(Activation activation, double x) {
  switch (activation) {
    case Activation::kSilu:
      return x / (1 + std::exp(-x));
    case Activation::kGeluTanh:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case Activation::kGeluErf:
      return x / 2 * (1 + std::erf(x / std::numbers::sqrt2));
    case Activation::kRelu:
      return std::max(x, 0.0);
    default:
      return x;
  }
}

Vector normalise(const Vector& values, NormKind kind, double epsilon, const Vector& scale,
                 const Vector& shift) {
  const auto width = static_cast<double>(values.size());
  const double mean = kind == NormKind::kLayer ? std::reduce(values.begin(), values.end()) / width : 0;
  const double spread = std::sqrt(dot(values, values) / width - mean * mean + epsilon);
  Vector output;
  for (size_t index = 0; index < values.size(); ++index) {
    output.push_back((values[index] - mean) / spread * scale[index] + (shift.empty() ? 0 : shift[index]));
  }
  return output;
}

Vector rotate(const Vector& head, int position, const Vector& frequencies, double scale) {
  const size_t half = frequencies.size();
  Vector output(head.size());
  for (size_t index = 0; index < half; ++index) {
    const double angle = static_cast<float>(position * frequencies[index]);
    output[index] = scale * (head[index] * std::cos(angle) - head[half + index] * std::sin(angle));
    output[half + index] = scale * (head[half + index] * std::cos(angle) + head[index] * std::sin(angle));
  }
  return output;
}

Vector attend(const Vector& query, const Table& keys, const Table& values, double scale, const Vector& bias) {
  Vector weights;
  for (const Vector& key : keys)
    weights.push_back(std::exp(dot(query, key) * scale + (bias.empty() ? 0 : bias[weights.size()])));
  const double total = std::reduce(weights.begin(), weights.end());
  Vector output(query.size());
  for (size_t key = 0; key < keys.size(); ++key) {
    for (size_t index = 0; index < output.size(); ++index)
      output[index] += weights[key] / total * values[key][index];
  }
  return output;
}

Ranking rank(const Vector& logits, int first_token, const Query& query, const Questions& questions) {
  Ranking ranking;
  double total = 0;
  for (int index = 0; index < std::ssize(logits); ++index) {
    const int token = first_token + index;
    double score = logits[index];
    for (const LogitEdit& edit : std::span(questions.edits).subspan(query.first_edit, query.edit_count)) {
      if (edit.token != token) continue;
      score += edit.bias;
      score = (score > 0 ? score / edit.penalty : score * edit.penalty) + edit.offset;
    }
    score /= query.temperature;
    total += std::exp(score);
    if (query.noisy) score += gumbel_noise(query.noise_key, token);
    if (std::isfinite(score))
      ranking.best.push_back({token, static_cast<float>(score), static_cast<float>(logits[index])});
  }
  ranking.log_sum = std::log(total);
  std::ranges::stable_sort(ranking.best, std::greater(), &Candidate::score);
  ranking.best.resize(std::min<size_t>(ranking.best.size(), query.candidate_count));
  return ranking;
}

}  // namespace shardwise::kernels::reference
