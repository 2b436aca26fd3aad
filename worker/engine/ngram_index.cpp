#include "worker/engine/ngram_index.h"

#include <algorithm>

namespace shardwise::worker {
namespace {

constexpr uint64_t kHashBase = 0x100000001B3;

}  // namespace

bool NgramContext::precedes(std::span<const int32_t> history, int32_t position) const {
  const auto start = history.begin();
  return std::equal(start + (end_ - size_), start + end_, start + (position - size_));
}

void NgramContext::advance(std::span<const int32_t> history) {
  hash_ = hash_ * kHashBase + history[end_];
  if (is_whole()) {
    hash_ -= oldest_weight_ * history[end_ - size_];
  } else {
    oldest_weight_ *= kHashBase;
  }
  ++end_;
}

PromptNgrams::PromptNgrams(std::span<const int32_t> prompt, int32_t ngram_size) : context(ngram_size) {
  for (int32_t position = 0; context.is_used() && position < std::ssize(prompt); ++position) {
    const auto [first, last] = followers.equal_range(context.hash());
    const bool is_known = std::any_of(first, last, [&](const auto& entry) {
      return prompt[entry.second] == prompt[position] && context.precedes(prompt, entry.second);
    });
    if (context.is_whole() && !is_known) followers.emplace(context.hash(), position);
    context.advance(prompt);
  }
}

void NgramIndex::record_token(std::span<const int32_t> history) {
  if (!context_.is_used()) return;
  if (context_.is_whole()) hashes_.push_back(context_.hash());
  context_.advance(history);
}

void NgramIndex::find_bans(std::span<const int32_t> history, std::vector<int32_t>& bans) const {
  const uint64_t hash = context_.hash();
  const auto consider = [&](int32_t position) {
    if (context_.precedes(history, position)) bans.push_back(history[position]);
  };
  for (auto [entry, end] = prompt_->followers.equal_range(hash); entry != end; ++entry)
    consider(entry->second);
  const auto end = hashes_.end();
  for (auto found = std::find(hashes_.begin(), end, hash); found != end;
       found = std::find(found + 1, end, hash)) {
    consider(static_cast<int32_t>(std::ssize(history) - (end - found)));
  }
}

}  // namespace shardwise::worker
