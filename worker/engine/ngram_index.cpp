#include "worker/engine/ngram_index.h"

#include <algorithm>

namespace shardwise::worker {
namespace {

constexpr uint64_t kHashBase = 0x100000001B3;

}  // namespace

NgramIndex NgramIndex::branch() const {
  NgramIndex branch(context_size_ + 1);
  branch.length_ = length_;
  branch.context_hash_ = context_hash_;
  branch.oldest_weight_ = oldest_weight_;
  branch.trunk_ = this;
  return branch;
}

void NgramIndex::extend(std::span<const int32_t> history) {
  if (context_size_ < 0) return;
  for (; length_ < std::ssize(history); ++length_) {
    const bool has_context = length_ >= context_size_;
    if (has_context && !has_ngram_ending_at(history, length_)) followers_.emplace(context_hash_, length_);
    context_hash_ = context_hash_ * kHashBase + history[length_];
    if (has_context) {
      context_hash_ -= oldest_weight_ * history[length_ - context_size_];
    } else {
      oldest_weight_ *= kHashBase;
    }
  }
}

void NgramIndex::find_bans(std::span<const int32_t> history, std::vector<int32_t>& bans) const {
  for (const NgramIndex* index = this; index != nullptr; index = index->trunk_) {
    for (auto [entry, end] = index->followers_.equal_range(context_hash_); entry != end; ++entry) {
      if (same_context(history, entry->second, length_)) bans.push_back(history[entry->second]);
    }
  }
}

bool NgramIndex::same_context(std::span<const int32_t> history, int32_t left, int32_t right) const {
  const auto start = history.begin();
  return std::equal(start + (left - context_size_), start + left, start + (right - context_size_));
}

bool NgramIndex::has_ngram_ending_at(std::span<const int32_t> history, int32_t position) const {
  const auto [first, last] = followers_.equal_range(context_hash_);
  return std::any_of(first, last, [&](const auto& entry) {
    return history[entry.second] == history[position] && same_context(history, entry.second, position);
  });
}

}  // namespace shardwise::worker
