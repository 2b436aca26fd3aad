// Rewrites text before it is cut into words.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "coordinator/text/encoding/pattern.h"
#include "coordinator/text/unicode.h"

namespace shardwise::text {

// Leaves empty text empty.
struct Prepend {
  std::string prefix;
};

struct Replace {
  Pattern pattern;
  std::string replacement;
};

using Normalizer = std::variant<NormalForm, Prepend, Replace>;

// Throws std::runtime_error if the text grows out of all proportion.
std::string normalize(std::span<const Normalizer> normalizers, std::string_view text, Matcher& matcher);

}  // namespace shardwise::text
