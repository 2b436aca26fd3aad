#include "coordinator/text/encoding/character_map.h"

#include <cstring>
#include <stdexcept>

#include "coordinator/text/unicode.h"

namespace shardwise::text {
namespace {

// Beyond those of any real table. A damaged trie may have cycles.
constexpr size_t kLongestKey = 32;
constexpr size_t kLongestReplacement = 48;
constexpr size_t kLongestWholeGrapheme = 5;

// The fields of a unit of the Darts trie.
size_t offset_of(uint32_t unit) { return (unit >> 10) << ((unit & 0x200) != 0 ? 8 : 0); }
uint32_t label_of(uint32_t unit) { return unit & 0x800000FF; }
bool ends_key(uint32_t unit) { return (unit & 0x100) != 0; }
size_t value_of(uint32_t unit) { return unit & 0x7FFFFFFF; }

[[noreturn]] void refuse_table() { throw std::runtime_error("the tokenizer's character map is damaged"); }

}  // namespace

CharacterMap::CharacterMap(std::string_view table, Matching matching) : matching_(matching), units_(1) {
  if (table.empty()) return;
  uint32_t trie_bytes = 0;
  if (table.size() < sizeof trie_bytes) refuse_table();
  std::memcpy(&trie_bytes, table.data(), sizeof trie_bytes);
  table.remove_prefix(sizeof trie_bytes);
  if (trie_bytes == 0 || trie_bytes % sizeof units_[0] != 0 || trie_bytes > table.size()) refuse_table();
  units_.resize(trie_bytes / sizeof units_[0]);
  std::memcpy(units_.data(), table.data(), trie_bytes);
  replacements_ = table.substr(trie_bytes);
  if (!is_utf8(replacements_)) refuse_table();

  for (size_t start = 0; start < replacements_.size(); start += std::strlen(&replacements_[start]) + 1) {
    if (std::strlen(&replacements_[start]) > kLongestReplacement) refuse_table();
  }
  if (matching == Matching::kLongest) return;
  for (char byte = ' '; byte <= '~'; ++byte) is_plain_[byte] = !find({&byte, 1});
}

std::optional<CharacterMap::Entry> CharacterMap::find(std::string_view text) const {
  std::optional<Entry> entry;
  size_t position = offset_of(units_[0]);
  for (size_t length = 1; length <= std::min(text.size(), kLongestKey); ++length) {
    const auto byte = static_cast<uint8_t>(text[length - 1]);
    position ^= byte;
    if (byte == 0 || position >= units_.size() || label_of(units_[position]) != byte) break;
    const uint32_t unit = units_[position];
    position ^= offset_of(unit);
    if (!ends_key(unit)) continue;
    if (position >= units_.size()) refuse_table();
    const size_t start = value_of(units_[position]);
    if (!is_character_boundary(replacements_, start) || !is_character_boundary(text, length)) refuse_table();
    entry = Entry{length, &replacements_[start]};
    if (matching_ == Matching::kByGrapheme) break;
  }
  return entry;
}

size_t CharacterMap::rewrite_grapheme(std::string_view text, std::string& rewritten) const {
  const std::string_view grapheme = first_grapheme(text);
  if (const std::optional<Entry> entry =
          grapheme.size() <= kLongestWholeGrapheme ? find(grapheme) : std::nullopt) {
    rewritten += entry->replacement;
    return grapheme.size();
  }
  for (size_t offset = 0; offset < grapheme.size();) {
    const std::string_view character = grapheme.substr(offset, character_at(grapheme, offset).bytes);
    const std::optional<Entry> entry = find(character);
    rewritten += entry ? entry->replacement : character;
    offset += character.size();
  }
  return grapheme.size();
}

size_t CharacterMap::rewrite_longest(std::string_view text, std::string& rewritten) const {
  const std::string_view character = text.substr(0, character_at(text, 0).bytes);
  const Entry entry = find(text).value_or(Entry{character.size(), character});
  rewritten += entry.replacement;
  return entry.key_bytes;
}

std::string CharacterMap::apply(std::string_view text, size_t byte_limit) const {
  std::string rewritten;
  rewritten.reserve(text.size());
  while (!text.empty() && rewritten.size() <= byte_limit) {
    size_t plain = 0;
    while (plain < text.size() && is_plain_[static_cast<uint8_t>(text[plain])]) ++plain;
    if (plain > 1) {  // The last may combine with what follows it.
      rewritten += text.substr(0, plain - 1);
      text.remove_prefix(plain - 1);
    }
    text.remove_prefix(matching_ == Matching::kLongest ? rewrite_longest(text, rewritten)
                                                       : rewrite_grapheme(text, rewritten));
  }
  return rewritten;
}

}  // namespace shardwise::text
