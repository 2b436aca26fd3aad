// A set of byte strings as a tree of their prefixes, in nine bytes a node.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/text/hash_index.h"

namespace shardwise::text {

// Nodes are numbered by depth, so a node comes after its parent and its children are neighbours.
class Trie {
 public:
  static constexpr int32_t kRoot = 0;

  // Empty strings are left out; of equal strings, the first counts.
  explicit Trie(const std::vector<std::string>& strings);

  [[nodiscard]] int32_t size() const { return static_cast<int32_t>(labels_.size()); }
  // The children of `node` run from first_child(node) up to first_child(node + 1).
  [[nodiscard]] int32_t first_child(int32_t node) const { return first_children_[node]; }
  // The last byte of the node's prefix.
  [[nodiscard]] char label(int32_t node) const { return labels_[node]; }
  // The index of the string that ends at `node`, or kAbsent.
  [[nodiscard]] int32_t string_at(int32_t node) const { return strings_[node]; }
  // The length of the node's prefix.
  [[nodiscard]] size_t depth(int32_t node) const;

  // Or kAbsent.
  [[nodiscard]] int32_t child(int32_t node, char byte) const {
    const size_t found =
        std::string_view(labels_.data(), first_child(node + 1)).find(byte, first_child(node));
    return found == std::string_view::npos ? kAbsent : static_cast<int32_t>(found);
  }

 private:
  std::string labels_;
  std::vector<int32_t> first_children_;
  std::vector<int32_t> strings_;
  std::vector<int32_t> depth_ends_;  // for each depth, the first node that is deeper
};

}  // namespace shardwise::text
