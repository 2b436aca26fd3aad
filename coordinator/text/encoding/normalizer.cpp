#include "coordinator/text/encoding/normalizer.h"

#include <fmt/core.h>

#include <stdexcept>

namespace shardwise::text {
namespace {

// NFKC can make text 11 times as long. Without a limit, a chain of replacements could fill the memory.
constexpr size_t kGrowthLimit = 16;

struct Rewriter {
  std::string_view text;
  size_t byte_limit;
  Matcher& matcher;

  void check_size(const std::string& rewritten) const {
    if (rewritten.size() <= byte_limit) return;
    throw std::runtime_error(
        fmt::format("the tokenizer's normalizer makes the text over {} times as long", kGrowthLimit));
  }

  std::string operator()(NormalForm form) const { return to_normal_form(text, form); }

  std::string operator()(const Prepend& prepend) const {
    return text.empty() ? std::string() : std::string(prepend.prefix).append(text);
  }

  std::string operator()(const CharacterMap& map) const { return map.apply(text, byte_limit); }

  std::string operator()(Strip strip) const {
    const size_t begin = strip.left ? skip_whitespace(text, 0) : 0;
    const size_t end = strip.right ? skip_whitespace_back(text, text.size(), begin) : text.size();
    return std::string(text.substr(begin, end - begin));
  }

  std::string operator()(const Replace& replace) const {
    std::string rewritten;
    size_t copied = 0;
    matcher.for_each(replace.pattern, text, [&](Match match) {
      rewritten.append(text.substr(copied, match.begin - copied)).append(replace.replacement);
      copied = match.end;
      check_size(rewritten);
    });
    rewritten += text.substr(copied);
    return rewritten;
  }
};

}  // namespace

std::string normalize(std::span<const Normalizer> normalizers, std::string_view text, Matcher& matcher) {
  if (normalizers.empty()) return std::string(text);
  Rewriter rewriter{text, kGrowthLimit * (text.size() + 1), matcher};
  std::string normal;
  for (const Normalizer& normalizer : normalizers) {
    normal = std::visit(rewriter, normalizer);
    rewriter.check_size(normal);
    rewriter.text = normal;
  }
  return normal;
}

}  // namespace shardwise::text
