// A tokenizer.json's regular expressions are written for Oniguruma, and we run them with PCRE2.
#pragma once

#include <string>
#include <string_view>

namespace shardwise::text {

// Throws std::runtime_error on a construct that is not known to mean the same to both.
std::string oniguruma_to_pcre2(std::string_view expression);

}  // namespace shardwise::text
