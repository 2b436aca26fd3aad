#include "tests/worker/engine/reference_beams.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "kernels/noise.h"
#include "tests/worker/engine/reference.h"

namespace shardwise::worker {
namespace {

using wire::EarlyStopping;

struct Beam {
  std::vector<int32_t> history;
  float sum = 0;
  double score = 0;  // Once it has finished.
};
using Beams = std::vector<Beam>;

struct Search {
  [[nodiscard]] bool has_end_token(const Beam& beam) const {
    return !decoding.ignore_end_tokens && std::ranges::count(decoding.end_tokens, beam.history.back()) > 0;
  }

  [[nodiscard]] double normalised(float sum, int32_t length) const {
    return sum / std::pow(static_cast<double>(length), static_cast<double>(decoding.length_penalty));
  }

  [[nodiscard]] double best_attainable(float sum, int32_t step) const {
    const bool uses_maximum = decoding.early_stopping == EarlyStopping::kNever && decoding.length_penalty > 0;
    return normalised(sum, uses_maximum ? steps : step);
  }

  static std::vector<float> log_softmax(std::vector<float> scores) {
    const double best = std::ranges::max(scores);
    double total = 0;
    for (const float score : scores) total += std::exp(score - best);
    for (float& score : scores) score -= static_cast<float>(best + std::log(total));
    return scores;
  }

  // The top k of all (beam, token) pairs, or k draws from them.
  [[nodiscard]] Beams continuations(const Beams& beams, int32_t size,
                                    const std::vector<float>& diversity) const {
    struct Pair {
      float key;
      float sum;
      size_t beam;
      int32_t token;
    };
    std::vector<Pair> pairs;
    for (size_t index = 0; index < beams.size(); ++index) {
      const Beam& beam = beams[index];
      std::vector<float> scores = log_softmax(model.logits(job.source, beam.history));
      process_scores(job, beam.history, diversity, scores);
      if (decoding.renormalize_logits && std::ranges::max(scores) != -INFINITY) scores = log_softmax(scores);
      const uint64_t key =
          kernels::random_bits(kernels::random_bits(decoding.seed, index), beam.history.size());
      for (int32_t token = 0; token < model.vocabulary_size; ++token) {
        const float sum = scores[token] + beam.sum;
        const float noise = decoding.do_sample ? kernels::gumbel_noise(key, token) : 0;
        if (sum != -INFINITY) pairs.push_back({sum + noise, sum, index, token});
      }
    }
    std::ranges::stable_sort(pairs, std::greater(), &Pair::key);
    const size_t end_count = decoding.ignore_end_tokens ? 0 : decoding.end_tokens.size();
    pairs.resize(std::min(pairs.size(), std::max<size_t>(2, 1 + end_count) * size));
    Beams result;
    for (const Pair& pair : pairs) {
      result.push_back({beams[pair.beam].history, pair.sum});
      result.back().history.push_back(pair.token);
    }
    return result;
  }

  // BeamHypotheses.add.
  void add(Beams& finished, Beam beam, int32_t size, int32_t step) const {
    beam.score = normalised(beam.sum, step);
    if (std::ssize(finished) == size) {
      const auto worst = std::ranges::min_element(finished, {}, &Beam::score);
      if (beam.score <= worst->score) return;
      finished.erase(worst);
    }
    finished.push_back(beam);
  }

  [[nodiscard]] bool is_done(const Beams& finished, int32_t size, float best_sum, int32_t step) const {
    if (std::ssize(finished) < size) return false;
    return decoding.early_stopping == EarlyStopping::kTrue ||
           std::ranges::min_element(finished, {}, &Beam::score)->score >= best_attainable(best_sum, step);
  }

  [[nodiscard]] Beams plain() const {
    const int32_t size = decoding.num_beams;
    Beams running = {{job.prompt}};
    Beams finished;
    for (int32_t step = 1; !running.empty(); ++step) {
      const Beams candidates = continuations(running, size, {});
      running.clear();
      for (int32_t rank = 0; rank < std::ssize(candidates); ++rank) {
        const bool ends = has_end_token(candidates[rank]) || step == steps;
        if (!ends) running.push_back(candidates[rank]);
        if (ends && rank < size) add(finished, candidates[rank], size, step);
      }
      std::ranges::stable_sort(running, std::greater(), &Beam::sum);
      running.resize(std::min<size_t>(running.size(), size));
      if (!running.empty() && is_done(finished, size, running[0].sum, step)) break;
    }
    return finished;
  }

  // BeamSearchScorer.process, for one group. Returns whether the group is done.
  bool process(const Beams& candidates, Beams& running, Beams& finished, int32_t step) const {
    const int32_t size = decoding.num_beams / decoding.num_beam_groups;
    running.clear();
    for (int32_t rank = 0; rank < std::ssize(candidates) && std::ssize(running) < size; ++rank) {
      if (!has_end_token(candidates[rank])) {
        running.push_back(candidates[rank]);
      } else if (rank < size) {
        add(finished, candidates[rank], size, step);
      }
    }
    return running.empty() || is_done(finished, size, candidates[0].sum, step);
  }

  [[nodiscard]] Beams grouped() const {
    const int32_t groups = decoding.num_beam_groups;
    const int32_t size = decoding.num_beams / groups;
    std::vector<Beams> running(groups, {{job.prompt}});
    std::vector<Beams> finished(groups);
    std::vector<bool> done(groups);
    for (int32_t step = 1; step <= steps; ++step) {
      std::vector<float> frequency(model.vocabulary_size);
      for (int32_t group = 0; group < groups; ++group) {
        if (done[group]) {
          frequency.at(decoding.pad_token.value_or(0)) += decoding.pad_token ? static_cast<float>(size) : 0;
          continue;
        }
        std::vector<float> diversity = frequency;
        for (float& penalty : diversity) penalty *= decoding.diversity_penalty;
        done[group] =
            process(continuations(running[group], size, diversity), running[group], finished[group], step);
        for (const Beam& beam : running[group]) ++frequency[beam.history.back()];
      }
    }
    Beams pooled;
    for (int32_t group = 0; group < groups; ++group) {
      if (done[group]) running[group].clear();
      for (const Beam& beam : running[group]) add(finished[group], beam, size, steps);
      pooled.insert(pooled.end(), finished[group].begin(), finished[group].end());
    }
    return pooled;
  }

  [[nodiscard]] wire::OutputUpdate output_of(const Beam& beam) const {
    const std::span<const int32_t> history = beam.history;
    wire::OutputUpdate output{
        .tokens = {history.begin() + std::ssize(job.prompt), history.end()},
        .finish_reason = has_end_token(beam) ? wire::FinishReason::kStop : wire::FinishReason::kLength,
        .score = static_cast<float>(beam.score)};
    for (size_t position = job.prompt.size(); decoding.logprobs && position < history.size(); ++position) {
      add_logprob(model.logits(job.source, history.first(position)), history[position], decoding.top_logprobs,
                  output.logprobs);
    }
    if (decoding.num_beam_groups > 1 && has_end_token(beam)) output.tokens.back() = decoding.end_tokens[0];
    return output;
  }

  const FakeModel& model;
  const wire::Job& job;
  const wire::Decoding& decoding;
  int32_t steps;
};

}  // namespace

std::vector<wire::OutputUpdate> reference_beams(const FakeModel& model, const wire::Job& job,
                                                int32_t longest_sequence) {
  const int32_t room = longest_sequence - static_cast<int32_t>(job.prompt.size());
  const Search search{model, job, job.decoding, std::min(job.decoding.max_new_tokens, room)};
  Beams finished = job.decoding.num_beam_groups > 1 ? search.grouped() : search.plain();
  std::ranges::stable_sort(finished, {}, &Beam::score);
  std::vector<wire::OutputUpdate> outputs;
  for (; !finished.empty(); finished.pop_back()) outputs.push_back(search.output_of(finished.back()));
  return outputs;
}

}  // namespace shardwise::worker
