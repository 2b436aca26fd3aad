// The best beams that have ended, and the log-probabilities that beams inherit from their ancestors.
#pragma once

#include <cstdint>
#include <vector>

#include "comm/wire/job.h"

namespace shardwise::worker {

// A tree with a node per token, so that a fork copies one index.
class LogprobTree {
 public:
  static constexpr int32_t kRoot = -1;

  int32_t add(int32_t parent, float chosen, const std::vector<wire::TokenLogprob>& best);
  [[nodiscard]] wire::Logprobs path_to(int32_t node) const;

 private:
  struct Node {
    int32_t parent = kRoot;
    float chosen = 0;
    std::vector<wire::TokenLogprob> best;
  };

  std::vector<Node> nodes_;
};

struct FinishedBeam {
  double score = 0;
  std::vector<int32_t> tokens;  // Without the prompt.
  int32_t logprobs = LogprobTree::kRoot;
  wire::FinishReason reason = wire::FinishReason::kNone;
};

class FinishedBeams {
 public:
  explicit FinishedBeams(int32_t capacity) : capacity_(capacity) {}

  [[nodiscard]] bool is_full() const { return std::ssize(beams_) == capacity_; }
  [[nodiscard]] bool would_keep(double score) const { return !is_full() || score > beams_.back().score; }
  // Best first, and the later one on a tie.
  [[nodiscard]] const std::vector<FinishedBeam>& beams() const { return beams_; }

  // Pushes out the worst if there are too many.
  void add(FinishedBeam beam);

 private:
  int32_t capacity_;
  std::vector<FinishedBeam> beams_;
};

}  // namespace shardwise::worker
