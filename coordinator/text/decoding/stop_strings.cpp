#include "coordinator/text/decoding/stop_strings.h"

#include <algorithm>

namespace shardwise::text {

StopStrings::StopStrings(const std::vector<std::string>& strings)
    : trie_(strings), suffixes_(trie_.size(), Trie::kRoot), match_lengths_(trie_.size()) {
  for (int32_t parent = Trie::kRoot; parent < trie_.size(); ++parent) {
    for (int32_t node = trie_.first_child(parent); node < trie_.first_child(parent + 1); ++node) {
      if (parent != Trie::kRoot) suffixes_[node] = step(suffixes_[parent], trie_.label(node));
      const int32_t string = trie_.string_at(node);
      match_lengths_[node] = string == kAbsent ? match_lengths_[suffixes_[node]] : strings[string].size();
    }
  }
}

int32_t StopStrings::step(int32_t node, char byte) const {
  for (;; node = suffixes_[node]) {
    if (const int32_t child = trie_.child(node, byte); child != kAbsent) return child;
    if (node == Trie::kRoot) return node;
  }
}

std::optional<size_t> StopStrings::advance(Cursor& cursor, std::string_view text) const {
  std::optional<size_t> earliest;
  while (cursor.offset < text.size()) {
    cursor.node = step(cursor.node, text[cursor.offset++]);
    if (const size_t length = match_lengths_[cursor.node]; length > 0) {
      earliest = std::min(earliest.value_or(text.size()), cursor.offset - length);
    }
  }
  return earliest;
}

}  // namespace shardwise::text
