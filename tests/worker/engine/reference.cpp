#include "tests/worker/engine/reference.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/noise.h"

namespace shardwise::worker {
namespace {

using Tokens = std::vector<int32_t>;
using Scores = std::vector<float>;

bool contains(const Tokens& tokens, int32_t token) { return std::ranges::count(tokens, token) > 0; }

void ban(const Tokens& tokens, Scores& scores) {
  for (const int32_t token : tokens) scores[token] = -INFINITY;
}

void force(const Tokens& tokens, Scores& scores) {
  std::ranges::fill(scores, -INFINITY);
  for (const int32_t token : tokens) scores[token] = 0;
}

// Best first, and the lower token on a tie.
Tokens ranking(const Scores& scores) {
  Tokens order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int32_t left, int32_t right) { return scores[left] > scores[right]; });
  return order;
}

void penalise(const wire::Job& job, const Tokens& history, const Scores& diversity, Scores& scores) {
  const wire::Decoding& decoding = job.decoding;
  for (const auto [token, bias] : decoding.logit_bias) scores[token] += bias;
  for (int32_t token = 0; token < std::ssize(scores); ++token) {
    float& score = scores[token];
    if (!diversity.empty()) score -= diversity[token];
    if (decoding.repetition_penalty != 1 && contains(history, token)) {
      score = score < 0 ? score * decoding.repetition_penalty : score / decoding.repetition_penalty;
    }
    const auto count = std::count(history.begin() + std::ssize(job.prompt), history.end(), token);
    if (count > 0)
      score -= static_cast<float>(count) * decoding.frequency_penalty + decoding.presence_penalty;
  }
}

void ban_and_force(const wire::Job& job, const Tokens& history, Scores& scores) {
  const wire::Decoding& decoding = job.decoding;
  const int64_t length = std::ssize(history);
  const int64_t prompt_length = std::ssize(job.prompt);
  const int32_t size = decoding.no_repeat_ngram_size;
  for (int64_t start = 0; size > 0 && start + size <= length; ++start) {
    if (std::equal(history.end() - (size - 1), history.end(), history.begin() + start)) {
      scores[history[start + size - 1]] = -INFINITY;
    }
  }
  for (const Tokens& word : decoding.bad_words) {
    if (std::ssize(word) > length || (word.size() == 1 && contains(decoding.end_tokens, word[0]))) continue;
    if (std::equal(word.rbegin() + 1, word.rend(), history.rbegin())) scores[word.back()] = -INFINITY;
  }
  if (length - prompt_length < decoding.min_new_tokens) ban(decoding.end_tokens, scores);
  if (decoding.forced_bos_token && length == 1) force({*decoding.forced_bos_token}, scores);
  if (!decoding.forced_end_tokens.empty() && length == prompt_length + decoding.max_new_tokens - 1) {
    force(decoding.forced_end_tokens, scores);
  }
  ban(decoding.suppress_tokens, scores);
  const int64_t begin_index =
      prompt_length > 1 || !decoding.forced_bos_token ? prompt_length : prompt_length + 1;
  if (length == begin_index) ban(decoding.begin_suppress_tokens, scores);
}

void warp(const wire::Decoding& decoding, Scores& scores) {
  if (std::ranges::max(scores) == -INFINITY) return;
  const size_t end_count = decoding.ignore_end_tokens ? 0 : decoding.end_tokens.size();
  const size_t min_tokens_to_keep = decoding.num_beams == 1 ? 1 : std::max<size_t>(2, end_count + 1);
  for (float& score : scores) score /= decoding.temperature;
  if (decoding.top_k > 0) {
    const size_t top_k = std::max<size_t>(decoding.top_k, min_tokens_to_keep);
    const float kth = scores[ranking(scores)[std::min(top_k, scores.size()) - 1]];
    std::ranges::replace_if(
        scores, [kth](float score) { return score < kth; }, -INFINITY);
  }
  if (decoding.top_p < 1) {
    const std::vector<double> probabilities = softmax(scores);
    const Tokens order = ranking(scores);
    double cumulative = 0;
    for (size_t rank = order.size() - 1; rank >= min_tokens_to_keep; --rank) {
      cumulative += probabilities[order[rank]];
      if (cumulative <= 1.0 - decoding.top_p) scores[order[rank]] = -INFINITY;
    }
  }
  if (decoding.min_p > 0) {
    const std::vector<double> probabilities = softmax(scores);
    const double lowest = decoding.min_p * std::ranges::max(probabilities);
    const Tokens order = ranking(scores);
    for (size_t rank = min_tokens_to_keep; rank < order.size(); ++rank) {
      if (probabilities[order[rank]] < lowest) scores[order[rank]] = -INFINITY;
    }
  }
}

}  // namespace

void add_logprob(const Scores& logits, int32_t token, int32_t top_logprobs, wire::Logprobs& logprobs) {
  const std::vector<double> probabilities = softmax(logits);
  const auto logprob_of = [&](int32_t id) { return static_cast<float>(std::log(probabilities[id])); };
  logprobs.chosen.push_back(logprob_of(token));
  if (top_logprobs == 0) return;
  Tokens best = ranking(logits);
  best.resize(std::min<size_t>(top_logprobs, best.size()));
  logprobs.best.emplace_back();
  for (const int32_t id : best) logprobs.best.back().push_back({id, logprob_of(id)});
}

std::vector<double> softmax(const Scores& scores) {
  const double best = std::ranges::max(scores);
  std::vector<double> weights(scores.size());
  std::ranges::transform(scores, weights.begin(), [best](float score) { return std::exp(score - best); });
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= sum;
  return weights;
}

void process_scores(const wire::Job& job, const Tokens& history, const Scores& diversity, Scores& scores) {
  penalise(job, history, diversity, scores);
  ban_and_force(job, history, scores);
  if (job.decoding.do_sample) warp(job.decoding, scores);
}

Scores reference_scores(const FakeModel& model, const wire::Job& job, const Tokens& history) {
  Scores scores = model.logits(job.source, history);
  process_scores(job, history, {}, scores);
  return scores;
}

std::optional<wire::OutputUpdate> reference_output(const FakeModel& model, const wire::Job& job,
                                                   int32_t index, int32_t longest_sequence) {
  const wire::Decoding& decoding = job.decoding;
  wire::OutputUpdate output{.index = index, .finish_reason = wire::FinishReason::kLength};
  Tokens history = job.prompt;
  while (std::ssize(output.tokens) < decoding.max_new_tokens && std::ssize(history) < longest_sequence) {
    Scores scores = reference_scores(model, job, history);
    const uint64_t key = kernels::random_bits(kernels::random_bits(decoding.seed, index), history.size());
    for (int32_t token = 0; decoding.do_sample && token < std::ssize(scores); ++token) {
      scores[token] += kernels::gumbel_noise(key, token);
    }
    const auto token = static_cast<int32_t>(std::ranges::max_element(scores) - scores.begin());
    if (scores[token] == -INFINITY) return std::nullopt;

    if (decoding.logprobs)
      add_logprob(model.logits(job.source, history), token, decoding.top_logprobs, output.logprobs);
    history.push_back(token);
    output.tokens.push_back(token);
    if (!decoding.ignore_end_tokens && contains(decoding.end_tokens, token)) {
      output.finish_reason = wire::FinishReason::kStop;
      break;
    }
  }
  return output;
}

wire::Logprobs reference_prompt_logprobs(const FakeModel& model, const wire::Job& job) {
  wire::Logprobs logprobs;
  if (!job.source.empty()) return logprobs;
  for (size_t position = 1; job.decoding.prompt_logprobs && position < job.prompt.size(); ++position) {
    add_logprob(model.logits({}, std::span(job.prompt).first(position)), job.prompt[position],
                job.decoding.top_logprobs, logprobs);
  }
  return logprobs;
}

}  // namespace shardwise::worker
