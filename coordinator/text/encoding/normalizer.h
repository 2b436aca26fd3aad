// Rewrites text before it is cut into words.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "coordinator/text/encoding/character_map.h"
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

// Of whitespace.
struct Strip {
  bool left;
  bool right;
};

using Normalizer = std::variant<NormalForm, Prepend, Replace, Strip, CharacterMap>;

// Throws std::runtime_error if the text grows out of all proportion.
std::string normalize(std::span<const Normalizer> normalizers, std::string_view text, Matcher& matcher);

}  // namespace shardwise::text
