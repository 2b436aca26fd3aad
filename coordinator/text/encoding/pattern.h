// What normalisers and pre-tokenisers look for in text.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

struct pcre2_real_code_8;
struct pcre2_real_match_data_8;
struct pcre2_real_match_context_8;

namespace shardwise::text {

struct Match {
  size_t begin;
  size_t end;
};

class Regex {
 public:
  // In Oniguruma's syntax. Throws std::runtime_error.
  explicit Regex(std::string_view expression);

 private:
  friend class Matcher;
  std::string expression_;
  std::shared_ptr<pcre2_real_code_8> code_;
};

// Matches one character at a time.
using CharacterClass = bool (*)(char32_t);

// A string is matched literally, and is not empty.
using Pattern = std::variant<std::string, CharacterClass, Regex>;

// Runs the searches of one job on one thread. The patterns come from a file, so it throws std::runtime_error
// when they take far longer than the size of the job warrants.
class Matcher {
 public:
  explicit Matcher(size_t text_bytes);

  // Calls `visit` with each match, from left to right.
  void for_each(const Pattern& pattern, std::string_view text, auto visit) {
    std::optional<size_t> previous_end;
    while (const std::optional<Match> match = find(pattern, text, previous_end)) {
      visit(*match);
      previous_end = match->end;
    }
  }

 private:
  std::optional<Match> find(const Pattern& pattern, std::string_view text,
                            std::optional<size_t> previous_end);
  std::optional<Match> find_regex(const Regex& regex, std::string_view text,
                                  std::optional<size_t> previous_end);
  bool out_of_time();

  std::unique_ptr<pcre2_real_match_data_8, void (*)(pcre2_real_match_data_8*)> data_;
  std::unique_ptr<pcre2_real_match_context_8, void (*)(pcre2_real_match_context_8*)> context_;
  std::chrono::nanoseconds cpu_deadline_;
  std::chrono::nanoseconds last_tick_{};
  uint32_t attempts_ = 0;
};

}  // namespace shardwise::text
