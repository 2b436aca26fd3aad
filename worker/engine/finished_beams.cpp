#include "worker/engine/finished_beams.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace shardwise::worker {

int32_t LogprobTree::add(int32_t parent, float chosen, const std::vector<wire::TokenLogprob>& best) {
  nodes_.push_back({parent, chosen, best});
  return static_cast<int32_t>(nodes_.size() - 1);
}

wire::Logprobs LogprobTree::path_to(int32_t node) const {
  wire::Logprobs path;
  for (; node != kRoot; node = nodes_[node].parent) {
    path.chosen.push_back(nodes_[node].chosen);
    if (!nodes_[node].best.empty()) path.best.push_back(nodes_[node].best);
  }
  std::reverse(path.chosen.begin(), path.chosen.end());
  std::reverse(path.best.begin(), path.best.end());
  return path;
}

void FinishedBeams::add(FinishedBeam beam) {
  const auto place = std::ranges::lower_bound(beams_, beam.score, std::greater(), &FinishedBeam::score);
  beams_.insert(place, std::move(beam));
  if (std::ssize(beams_) > capacity_) beams_.pop_back();
}

}  // namespace shardwise::worker
