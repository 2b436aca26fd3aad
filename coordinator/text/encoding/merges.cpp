#include "coordinator/text/encoding/merges.h"

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <queue>

namespace shardwise::text {
namespace {

// Up to this many tokens, looking at every pair again costs less than keeping a queue.
constexpr size_t kLongestScanned = 32;

uint64_t pack(uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; }

struct Candidate {
  int32_t rank;
  int32_t position;
};

// Candidates by rank, then position. A heap of millions misses the cache at every level, so a long row files
// them in a bucket for each rank, and its heap holds only those whose rank has already been reached.
class CandidateQueue {
 public:
  CandidateQueue(size_t tokens, size_t ranks) : buckets_(tokens > ranks / 8 ? ranks : 0) {}

  void push(Candidate candidate) {
    if (candidate.rank > open_rank_ && !buckets_.empty()) {
      buckets_[candidate.rank].push_back(candidate.position);
    } else {
      heap_.push(pack(candidate.rank, candidate.position));
    }
  }

  std::optional<Candidate> pop() {
    while (heap_.empty() && taken_ == open_.size()) {
      if (open_rank_ + 1 == std::ssize(buckets_)) return std::nullopt;
      open_ = std::move(buckets_[++open_rank_]);
      taken_ = 0;
      if (!std::ranges::is_sorted(open_)) std::ranges::stable_sort(open_);
    }
    if (taken_ < open_.size() && (heap_.empty() || pack(open_rank_, open_[taken_]) < heap_.top())) {
      return Candidate{open_rank_, open_[taken_++]};
    }
    const uint64_t best = heap_.top();
    heap_.pop();
    return Candidate{static_cast<int32_t>(best >> 32), static_cast<int32_t>(best)};
  }

 private:
  std::priority_queue<uint64_t, std::vector<uint64_t>, std::greater<>> heap_;
  std::vector<std::vector<int32_t>> buckets_;
  std::vector<int32_t> open_;  // the bucket of open_rank_
  int32_t open_rank_ = -1;
  size_t taken_ = 0;
};

}  // namespace

Merges::Merges(std::vector<Merge> merges) : merges_(std::move(merges)), rank_of_pair_(merges_.size()) {
  for (int32_t rank = 0; rank < std::ssize(merges_); ++rank) {
    const Merge& merge = merges_[rank];
    rank_of_pair_.slot(pack(merge.left, merge.right), [&](int32_t other) {
      return merges_[other].left == merge.left && merges_[other].right == merge.right;
    }) = rank;
  }
}

int32_t Merges::rank(int32_t left, int32_t right) const {
  return rank_of_pair_.find(pack(left, right), [&](int32_t other) {
    return merges_[other].left == left && merges_[other].right == right;
  });
}

size_t Merges::apply(std::span<int32_t> tokens) const {
  if (tokens.size() < 2) return tokens.size();
  return tokens.size() <= kLongestScanned ? apply_by_scanning(tokens) : apply_by_queue(tokens);
}

size_t Merges::apply_by_scanning(std::span<int32_t> tokens) const {
  // ranks[i] is that of tokens i and i + 1. Unsigned, kAbsent comes after every rank.
  std::array<uint32_t, kLongestScanned> ranks;
  size_t pairs = tokens.size() - 1;
  for (size_t i = 0; i < pairs; ++i) ranks[i] = rank(tokens[i], tokens[i + 1]);
  while (pairs > 0) {
    const size_t best = std::min_element(ranks.begin(), ranks.begin() + pairs) - ranks.begin();
    if (static_cast<int32_t>(ranks[best]) == kAbsent) break;
    tokens[best] = merges_[ranks[best]].merged;
    for (size_t i = best + 1; i < pairs; ++i) {
      tokens[i] = tokens[i + 1];
      ranks[i - 1] = ranks[i];
    }
    --pairs;
    if (best > 0) ranks[best - 1] = rank(tokens[best - 1], tokens[best]);
    if (best < pairs) ranks[best] = rank(tokens[best], tokens[best + 1]);
  }
  return pairs + 1;
}

// The row is its own linked list. A merged token stays in the first of the cells that it covers; the others
// turn negative, and the second and the last of them hold minus the number of cells.
size_t Merges::apply_by_queue(std::span<int32_t> tokens) const {
  const auto size = static_cast<int32_t>(tokens.size());
  const auto next = [&](int32_t at) {
    return at + 1 < size && tokens[at + 1] < 0 ? at - tokens[at + 1] : at + 1;
  };
  const auto previous = [&](int32_t at) { return tokens[at - 1] < 0 ? at + tokens[at - 1] : at - 1; };

  CandidateQueue queue(tokens.size(), merges_.size());
  const auto offer = [&](int32_t left, int32_t right) {
    if (const int32_t found = rank(tokens[left], tokens[right]); found != kAbsent) queue.push({found, left});
  };
  for (int32_t left = 0; left + 1 < size; ++left) offer(left, left + 1);

  while (const std::optional<Candidate> candidate = queue.pop()) {
    const Merge& merge = merges_[candidate->rank];
    const int32_t left = candidate->position;
    if (tokens[left] != merge.left) continue;
    const int32_t right = next(left);
    if (right == size || tokens[right] != merge.right) continue;
    const int32_t end = next(right);
    tokens[left] = merge.merged;
    tokens[left + 1] = tokens[right] = tokens[end - 1] = left - end;
    if (left > 0) offer(previous(left), left);
    if (end < size) offer(left, end);
  }
  return std::remove_if(tokens.begin(), tokens.end(), [](int32_t cell) { return cell < 0; }) - tokens.begin();
}

}  // namespace shardwise::text
