#include "coordinator/text/encoding/regex_dialect.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "coordinator/text/unicode.h"
#include "coordinator/text/vocabulary.h"

namespace shardwise::text {
namespace {

class Translator {
 public:
  explicit Translator(std::string_view expression) : expression_(expression), rest_(expression) {}

  std::string translate() {
    while (!rest_.empty()) {
      if (rest_[0] == '\\') {
        escape();
      } else if (in_class_) {
        class_member();
      } else {
        element();
      }
    }
    return translated_;
  }

 private:
  void copy(size_t bytes) { replace(bytes, rest_.substr(0, bytes)); }

  void replace(size_t bytes, std::string_view replacement) {
    translated_ += replacement;
    rest_.remove_prefix(std::min(bytes, rest_.size()));
  }

  [[noreturn]] void refuse(size_t characters) const {
    size_t end = 0;
    for (; characters > 0 && end < rest_.size(); --characters) end += character_at(rest_, end).bytes;
    throw std::runtime_error(fmt::format("{} is not supported in the regular expression {}",
                                         quote(rest_.substr(0, end)), quote(expression_)));
  }

  void escape() {
    constexpr std::string_view kSameMeaning = R"(dDrntfAz !"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)";
    const char letter = rest_.size() > 1 ? rest_[1] : '\0';
    // PCRE2's own \s also takes U+180E.
    if (letter == 's') return replace(2, R"(\p{White_Space})");
    if (letter == 'S') return replace(2, R"(\P{White_Space})");
    if (letter == 'u') return replace(6, fmt::format("\\x{{{}}}", rest_.substr(2, 4)));
    if (rest_.starts_with("\\p{") || rest_.starts_with("\\P{") || rest_.starts_with("\\x{")) {
      return copy(std::min(rest_.find('}'), rest_.size()) + 1);
    }
    // From \x80, Oniguruma means a byte and PCRE2 a character.
    if (letter == 'x' && rest_.size() > 2 && rest_[2] >= '0' && rest_[2] <= '7') return copy(2);
    if (kSameMeaning.find(letter) == std::string_view::npos) refuse(2);
    copy(2);
  }

  void class_member() {
    if (rest_[0] == '[') refuse(1);          // a nested class
    if (rest_.starts_with("&&")) refuse(2);  // an intersection
    in_class_ = rest_[0] != ']';
    copy(1);
  }

  void element() {
    constexpr std::array<std::string_view, 7> kGroups = {"(?:", "(?i:", "(?=", "(?!", "(?<=", "(?<!", "(?>"};
    const auto comes_next = [&](std::string_view text) { return rest_.starts_with(text); };
    if ((comes_next("(?") || comes_next("(*")) && std::ranges::none_of(kGroups, comes_next)) refuse(3);
    if (comes_next("{,") || comes_next("}+")) refuse(2);
    if (comes_next("[]") || comes_next("[^]")) refuse(3);
    in_class_ = rest_[0] == '[';
    copy(1);
  }

  std::string_view expression_;
  std::string_view rest_;
  std::string translated_;
  bool in_class_ = false;
};

}  // namespace

std::string oniguruma_to_pcre2(std::string_view expression) { return Translator(expression).translate(); }

}  // namespace shardwise::text
