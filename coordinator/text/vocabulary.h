// A model's tokens, by spelling and by id.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/text/hash_index.h"

namespace shardwise::text {

// Sixteen times the largest vocabularies. Tables are indexed by id, so this bounds their memory.
inline constexpr int32_t kIdLimit = 1 << 22;

// Many short strings in one buffer, which loads several times faster than a string each.
class StringList {
 public:
  void push_back(std::string_view string) {
    bytes_ += string;
    offsets_.push_back(static_cast<uint32_t>(bytes_.size()));
  }
  [[nodiscard]] size_t size() const { return offsets_.size() - 1; }
  std::string_view operator[](size_t index) const {
    return {bytes_.data() + offsets_[index], offsets_[index + 1] - offsets_[index]};
  }

 private:
  std::string bytes_;
  std::vector<uint32_t> offsets_{0};
};

class Vocabulary {
 public:
  // `ids` are below kIdLimit, one for each spelling. Throws if a spelling or an id comes twice.
  Vocabulary(StringList spellings, std::vector<int32_t> ids);
  // Ids are positions. A spelling that comes twice is found at its last.
  explicit Vocabulary(StringList spellings);

  [[nodiscard]] int32_t size() const { return static_cast<int32_t>(ids_.size()); }
  // Or kAbsent.
  [[nodiscard]] int32_t find(std::string_view spelling) const;
  [[nodiscard]] std::optional<std::string_view> spelling(int32_t id) const;

 private:
  void build_index(bool spellings_may_repeat);

  StringList spellings_;
  std::vector<int32_t> ids_;
  std::vector<int32_t> entry_of_id_;
  HashIndex entry_of_spelling_;
};

// A file's text in quotes, cut to a length that suits an error message.
std::string quote(std::string_view text);

}  // namespace shardwise::text
