#include "coordinator/text/encoding/added_tokens.h"

#include <algorithm>
#include <iterator>

#include "coordinator/text/unicode.h"

namespace shardwise::text {
namespace {

std::vector<AddedToken> select(std::span<const AddedToken> tokens, bool normalized) {
  std::vector<AddedToken> selected;
  std::ranges::copy_if(tokens, std::back_inserter(selected),
                       [&](const AddedToken& token) { return token.normalized == normalized; });
  return selected;
}

std::vector<std::string> contents(std::span<const AddedToken> tokens) {
  std::vector<std::string> strings;
  std::ranges::transform(tokens, std::back_inserter(strings), &AddedToken::content);
  return strings;
}

bool touches_word(std::string_view text, size_t begin, size_t end) {
  return (begin > 0 && is_word_character(character_before(text, begin).code)) ||
         (end < text.size() && is_word_character(character_at(text, end).code));
}

}  // namespace

AddedTokenFinder AddedTokenFinder::for_raw_text(std::span<const AddedToken> tokens) {
  return AddedTokenFinder(select(tokens, false));
}

AddedTokenFinder AddedTokenFinder::for_normalized_text(std::span<const AddedToken> tokens,
                                                       std::span<const Normalizer> normalizers) {
  std::vector<AddedToken> selected = select(tokens, true);
  Matcher matcher(0);
  for (AddedToken& token : selected) token.content = normalize(normalizers, token.content, matcher);
  // Of two tokens that normalise alike, a special one wins.
  std::stable_partition(selected.begin(), selected.end(), std::mem_fn(&AddedToken::special));
  return AddedTokenFinder(std::move(selected));
}

AddedTokenFinder::AddedTokenFinder(std::vector<AddedToken> tokens)
    : tokens_(std::move(tokens)), trie_(contents(tokens_)) {
  for (int byte = 0; byte < 256; ++byte)
    first_bytes_[byte] = trie_.child(Trie::kRoot, static_cast<char>(byte)) != kAbsent;
}

const AddedToken* AddedTokenFinder::longest_prefix(std::string_view text) const {
  const AddedToken* longest = nullptr;
  int32_t node = Trie::kRoot;
  for (const char byte : text) {
    node = trie_.child(node, byte);
    if (node == kAbsent) break;
    if (trie_.string_at(node) != kAbsent) longest = &tokens_[trie_.string_at(node)];
  }
  return longest;
}

void AddedTokenFinder::split(Piece piece, std::vector<int32_t>& ids,
                             const std::function<void(Piece)>& on_text) const {
  const std::string_view text = piece.text;
  size_t done = 0;
  size_t whitespace_end = 0;  // kept, so that a run of whitespace is crossed once
  const auto pass_text = [&](size_t end) {
    if (done < end) on_text({text.substr(done, end - done), piece.first && done == 0});
  };
  for (size_t offset = 0; offset < text.size();) {
    const AddedToken* token =
        first_bytes_[static_cast<uint8_t>(text[offset])] ? longest_prefix(text.substr(offset)) : nullptr;
    if (token == nullptr) {
      ++offset;
      continue;
    }
    size_t begin = offset;
    size_t end = offset += token->content.size();
    if (token->single_word && touches_word(text, begin, end)) continue;
    if (token->strips_left) begin = skip_whitespace_back(text, begin, done);
    if (token->strips_right) end = whitespace_end = skip_whitespace(text, std::max(end, whitespace_end));
    pass_text(begin);
    if (begin < end) ids.push_back(token->id);
    done = end;
  }
  pass_text(text.size());
}

}  // namespace shardwise::text
