#include "coordinator/text/files/added_token_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "coordinator/text/files/tokenizer_config.h"

namespace shardwise::text {
namespace {

// The search for added tokens may read this far ahead of each byte of a text.
constexpr size_t kContentLimit = 256;
constexpr size_t kTotalContentLimit = size_t{4} << 20;

}  // namespace

void AddedTokenList::add(AddedToken token) {
  if (token.content.size() > kContentLimit) {
    throw std::runtime_error(
        fmt::format("the added token {} is over {} bytes", quote(token.content), kContentLimit));
  }
  if (token.content.empty() || !contents_.insert(token.content).second) return;
  content_bytes_ += token.content.size();
  if (content_bytes_ > kTotalContentLimit) {
    throw std::runtime_error(
        fmt::format("the added tokens are over {} MiB in all", kTotalContentLimit >> 20));
  }
  token.id = vocabulary_.find(token.content);
  if (token.id == kAbsent) token.id = next_id_;
  next_id_ = std::max(next_id_, token.id + 1);
  tokens_.push_back(std::move(token));
}

void AddedTokenList::read_list(const JsonField& list) {
  for (const JsonField& entry : list.items()) add(read_added_token(entry));
}

void AddedTokenList::read_side_files(const std::filesystem::path& folder) {
  std::multimap<int32_t, AddedToken> by_id;
  const auto add_in_order = [&] {
    for (auto& [id, token] : by_id) add(std::move(token));
    by_id.clear();
  };

  visit_if_present(folder / "tokenizer_config.json", [&](const JsonField& config) {
    const JsonField entries = config["added_tokens_decoder"];
    for (const std::string& key : entries.keys()) {
      int32_t id = 0;
      const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), id);
      if (error != std::errc() || end != key.data() + key.size()) entries.refuse("must have ids as its keys");
      by_id.emplace(id, read_added_token(entries[key]));
    }
    add_in_order();
  });

  const std::filesystem::path plain_list = folder / "added_tokens.json";
  if (!std::filesystem::exists(plain_list)) return;
  std::unordered_set<std::string> special_contents;
  for (const AddedToken& token : SpecialTokens(folder).all()) special_contents.insert(token.content);
  visit_if_present(plain_list, [&](const JsonField& ids) {
    for (const std::string& content : ids.keys()) {
      const bool special = special_contents.contains(content);
      by_id.emplace(ids[content].integer(),
                    AddedToken{.content = content, .special = special, .normalized = !special});
    }
    add_in_order();
  });
}

}  // namespace shardwise::text
