#include "coordinator/text/decoding/space_cleaner.h"

#include <array>
#include <utility>

#include "coordinator/text/unicode.h"

namespace shardwise::text {
namespace {

// Each loses its spaces. They apply one after another, and one can make a match for the next.
constexpr std::array<std::string_view, 10> kPatterns = {" .",   " ?",  " !",  " ,",   " ' ",
                                                        " n't", " 'm", " 's", " 've", " 're"};

// Leaves in `input` only an end that may yet become `pattern`.
std::string remove_spaces(std::string_view pattern, std::string& input, bool is_last) {
  std::string output;
  std::string_view rest = input;
  while (!rest.empty() && (is_last || rest.size() >= pattern.size() || !pattern.starts_with(rest))) {
    const bool matches = rest.starts_with(pattern);
    const size_t taken = matches ? pattern.size() : 1;
    for (const char byte : rest.substr(0, taken)) {
      if (!matches || byte != ' ') output += byte;
    }
    rest.remove_prefix(taken);
  }
  input.erase(0, input.size() - rest.size());
  return output;
}

}  // namespace

SpaceCleaner::SpaceCleaner(SpaceRules rules)
    : trims_(rules.trims), held_by_step_(rules.cleans_up ? kPatterns.size() : 0) {}

void SpaceCleaner::append(std::string_view text, std::string& cleaned) {
  cleaned += clean_up(trims_ ? trim(text) : std::string(text), /*is_last=*/false);
}

void SpaceCleaner::finish(std::string& cleaned) { cleaned += clean_up({}, /*is_last=*/true); }

std::string SpaceCleaner::trim(std::string_view text) {
  std::string trimmed;
  for (size_t offset = 0; offset < text.size();) {
    const auto [code, bytes] = character_at(text, offset);
    if (!is_whitespace(code)) {
      trimmed.append(std::exchange(held_whitespace_, {})).append(text, offset, bytes);
      before_first_word_ = false;
    } else if (!before_first_word_) {
      held_whitespace_.append(text, offset, bytes);
    }
    offset += bytes;
  }
  return trimmed;
}

std::string SpaceCleaner::clean_up(std::string text, bool is_last) {
  for (size_t step = 0; step < held_by_step_.size(); ++step)
    text = remove_spaces(kPatterns[step], held_by_step_[step].append(text), is_last);
  return text;
}

}  // namespace shardwise::text
