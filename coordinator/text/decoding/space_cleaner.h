// Takes spaces out of decoded text as it streams, as transformers does to the whole of it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shardwise::text {

// In the order in which they apply.
struct SpaceRules {
  bool trims = false;      // whitespace at either end goes
  bool cleans_up = false;  // clean_up_tokenization_spaces: so do spaces before punctuation and contractions
};

class SpaceCleaner {
 public:
  explicit SpaceCleaner(SpaceRules rules);

  // Appends to `cleaned` what has become certain. `text` is whole characters.
  void append(std::string_view text, std::string& cleaned);
  void finish(std::string& cleaned);

 private:
  std::string trim(std::string_view text);
  std::string clean_up(std::string text, bool is_last);

  bool trims_;
  bool before_first_word_ = true;
  std::string held_whitespace_;
  std::vector<std::string> held_by_step_;  // the end of each step's input, which may begin its pattern
};

}  // namespace shardwise::text
