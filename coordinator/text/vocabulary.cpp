#include "coordinator/text/vocabulary.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "coordinator/text/unicode.h"

namespace shardwise::text {

Vocabulary::Vocabulary(StringList spellings, std::vector<int32_t> ids)
    : spellings_(std::move(spellings)), ids_(std::move(ids)), entry_of_spelling_(ids_.size()) {
  build_index(/*spellings_may_repeat=*/false);
}

Vocabulary::Vocabulary(StringList spellings)
    : spellings_(std::move(spellings)), ids_(spellings_.size()), entry_of_spelling_(ids_.size()) {
  if (ids_.size() > kIdLimit)
    throw std::runtime_error(fmt::format("the vocabulary has over {} tokens", kIdLimit));
  std::iota(ids_.begin(), ids_.end(), 0);
  build_index(/*spellings_may_repeat=*/true);
}

void Vocabulary::build_index(bool spellings_may_repeat) {
  if (ids_.empty()) throw std::runtime_error("the vocabulary is empty");
  entry_of_id_.assign(std::ranges::max(ids_) + 1, kAbsent);
  for (int32_t entry = 0; entry < size(); ++entry) {
    const std::string_view spelling = spellings_[entry];
    int32_t& by_spelling =
        entry_of_spelling_.slot(std::hash<std::string_view>()(spelling),
                                [&](int32_t other) { return spellings_[other] == spelling; });
    int32_t& by_id = entry_of_id_[ids_[entry]];
    if (by_spelling != kAbsent && !spellings_may_repeat)
      throw std::runtime_error(fmt::format("the vocabulary has {} twice", quote(spelling)));
    if (by_id != kAbsent)
      throw std::runtime_error(fmt::format("the vocabulary has id {} twice", ids_[entry]));
    by_spelling = by_id = entry;
  }
}

int32_t Vocabulary::find(std::string_view spelling) const {
  const int32_t entry = entry_of_spelling_.find(std::hash<std::string_view>()(spelling),
                                                [&](int32_t other) { return spellings_[other] == spelling; });
  return entry == kAbsent ? kAbsent : ids_[entry];
}

std::optional<std::string_view> Vocabulary::spelling(int32_t id) const {
  if (id < 0 || id >= std::ssize(entry_of_id_) || entry_of_id_[id] == kAbsent) return std::nullopt;
  return spellings_[entry_of_id_[id]];
}

std::string quote(std::string_view text) {
  constexpr size_t kShownBytes = 120;
  size_t end = 0;
  while (end < std::min(text.size(), kShownBytes)) end += character_at(text, end).bytes;
  return fmt::format("\"{}{}\"", text.substr(0, end), end < text.size() ? "..." : "");
}

}  // namespace shardwise::text
