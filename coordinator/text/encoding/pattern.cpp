#include "coordinator/text/encoding/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/core.h>
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <ctime>
#include <stdexcept>
#include <utility>

#include "coordinator/text/encoding/regex_dialect.h"
#include "coordinator/text/unicode.h"
#include "coordinator/text/vocabulary.h"

namespace shardwise::text {
namespace {

using namespace std::chrono_literals;

// Real tokenizers stay under a twentieth of these, even on one long run of a character.
constexpr auto kCpuTime = 2s;
constexpr auto kCpuTimePerByte = 4us;
constexpr size_t kBacktracks = 1'000'000;
constexpr size_t kBacktracksPerByte = 20;

std::chrono::nanoseconds read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

[[noreturn]] void fail(std::string_view expression, std::string_view cause) {
  throw std::runtime_error(
      fmt::format("the tokenizer's regular expression {} failed: {}", quote(expression), cause));
}

std::string describe(int error) {
  std::array<char, 256> message{};
  pcre2_get_error_message(error, reinterpret_cast<PCRE2_UCHAR*>(message.data()), message.size());
  return message.data();
}

std::optional<Match> find_literal(std::string_view literal, std::string_view text, size_t from) {
  // Unlike std::string_view::find, memmem takes linear time.
  const void* found = memmem(text.data() + from, text.size() - from, literal.data(), literal.size());
  if (found == nullptr) return std::nullopt;
  const size_t begin = static_cast<const char*>(found) - text.data();
  return Match{begin, begin + literal.size()};
}

std::optional<Match> find_character(CharacterClass belongs, std::string_view text, size_t from) {
  while (from < text.size()) {
    const Character character = character_at(text, from);
    if (belongs(character.code)) return Match{from, from + character.bytes};
    from += character.bytes;
  }
  return std::nullopt;
}

}  // namespace

Regex::Regex(std::string_view expression) : expression_(expression) {
  // Anchored, because PCRE2 starts its count of backtracks afresh at each position that it tries.
  constexpr uint32_t kOptions =
      PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NO_AUTO_CAPTURE | PCRE2_ANCHORED;
  const std::string translated = oniguruma_to_pcre2(expression);
  int error = 0;
  PCRE2_SIZE error_offset = 0;
  code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(translated.data()), translated.size(), kOptions,
                            &error, &error_offset, nullptr),
              pcre2_code_free);
  if (!code_) fail(expression, describe(error));
  // Where executable memory is forbidden, PCRE2 interprets the pattern instead.
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
}

Matcher::Matcher(size_t text_bytes)
    : data_(pcre2_match_data_create(1, nullptr), pcre2_match_data_free),
      context_(pcre2_match_context_create(nullptr), pcre2_match_context_free),
      cpu_deadline_(read_clock(CLOCK_THREAD_CPUTIME_ID) + kCpuTime + kCpuTimePerByte * text_bytes) {
  if (!data_ || !context_) throw std::bad_alloc();
  pcre2_set_match_limit(context_.get(),
                        std::min<size_t>(kBacktracks + kBacktracksPerByte * text_bytes, INT32_MAX));
}

std::optional<Match> Matcher::find(const Pattern& pattern, std::string_view text,
                                   std::optional<size_t> previous_end) {
  if (text.empty()) return std::nullopt;
  if (const auto* regex = std::get_if<Regex>(&pattern)) return find_regex(*regex, text, previous_end);
  const size_t from = previous_end.value_or(0);
  if (const auto* literal = std::get_if<std::string>(&pattern)) return find_literal(*literal, text, from);
  return find_character(std::get<CharacterClass>(pattern), text, from);
}

std::optional<Match> Matcher::find_regex(const Regex& regex, std::string_view text,
                                         std::optional<size_t> previous_end) {
  for (size_t begin = previous_end.value_or(0);; begin += character_at(text, begin).bytes) {
    if (out_of_time()) fail(regex.expression_, "it takes too long on this text");
    const int result = pcre2_match(regex.code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(),
                                   begin, PCRE2_NO_UTF_CHECK, data_.get(), context_.get());
    if (result >= 0) {
      const size_t end = pcre2_get_ovector_pointer(data_.get())[1];
      // An empty match does not count where the previous one ended.
      if (end != previous_end) return Match{begin, end};
    } else if (result != PCRE2_ERROR_NOMATCH) {
      fail(regex.expression_, describe(result));
    }
    if (begin == text.size()) return std::nullopt;
  }
}

// CPU time, so that a busy machine fails no request. Reading it is a system call, made once a clock tick.
bool Matcher::out_of_time() {
  if (++attempts_ % 16 != 0) return false;
  const std::chrono::nanoseconds tick = read_clock(CLOCK_MONOTONIC_COARSE);
  return std::exchange(last_tick_, tick) != tick && read_clock(CLOCK_THREAD_CPUTIME_ID) > cpu_deadline_;
}

}  // namespace shardwise::text
