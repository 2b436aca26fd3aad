#include "coordinator/text/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <vector>

namespace shardwise::text {
namespace {

bool category_between(char32_t code, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(code));
  return category >= first && category <= last;
}

int combining_class(int32_t code) { return utf8proc_get_property(code)->combining_class; }

// utf8proc's own ordering takes quadratic time on a long run of marks.
void order_marks(std::vector<int32_t>& codes) {
  const auto is_mark = [](int32_t code) { return combining_class(code) != 0; };
  for (auto end = codes.begin(); end != codes.end();) {
    const auto begin = std::find_if(end, codes.end(), is_mark);
    end = std::find_if_not(begin, codes.end(), is_mark);
    if (end - begin > 1) std::ranges::stable_sort(begin, end, {}, combining_class);
  }
}

void flush_decomposed(std::vector<int32_t>& codes, NormalForm form, std::string& text) {
  order_marks(codes);
  if (form.composed) {
    const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
    codes.resize(utf8proc_normalize_utf32(codes.data(), std::ssize(codes), options));
  }
  for (const int32_t code : codes) append_character(code, text);
  codes.clear();
}

}  // namespace

Character multibyte_character_at(std::string_view text, size_t offset) {
  int32_t code = 0;
  const auto bytes = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()) + offset,
                                      static_cast<utf8proc_ssize_t>(text.size() - offset), &code);
  if (bytes < 0) throw std::invalid_argument("the text is not valid UTF-8");
  return {static_cast<char32_t>(code), static_cast<size_t>(bytes)};
}

bool is_utf8(std::string_view bytes) {
  return utf8proc_decompose(reinterpret_cast<const uint8_t*>(bytes.data()), std::ssize(bytes), nullptr, 0,
                            utf8proc_option_t{}) >= 0;
}

std::string_view first_grapheme(std::string_view text) {
  Character previous = character_at(text, 0);
  size_t end = previous.bytes;
  for (int32_t state = 0; end < text.size(); end += previous.bytes) {
    const Character next = character_at(text, end);
    if (utf8proc_grapheme_break_stateful(static_cast<int32_t>(previous.code), static_cast<int32_t>(next.code),
                                         &state))
      break;
    previous = next;
  }
  return text.substr(0, end);
}

void append_character(char32_t code, std::string& text) {
  std::array<uint8_t, 4> bytes{};
  const auto count = utf8proc_encode_char(static_cast<int32_t>(code), bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), count);
}

size_t skip_whitespace(std::string_view text, size_t offset) {
  while (offset < text.size() && is_whitespace(character_at(text, offset).code))
    offset += character_at(text, offset).bytes;
  return offset;
}

size_t skip_whitespace_back(std::string_view text, size_t offset, size_t floor) {
  while (offset > floor && is_whitespace(character_before(text, offset).code))
    offset -= character_before(text, offset).bytes;
  return std::max(offset, floor);
}

bool is_whitespace(char32_t code) {
  return (code >= '\t' && code <= '\r') || code == 0x85 ||
         category_between(code, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool is_number(char32_t code) {
  if (code < 0x80) return code >= '0' && code <= '9';
  return category_between(code, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

bool is_punctuation(char32_t code) {
  // ASCII's symbols count as punctuation.
  return category_between(code, UTF8PROC_CATEGORY_PC,
                          code < 0x80 ? UTF8PROC_CATEGORY_SO : UTF8PROC_CATEGORY_PO);
}

bool is_word_character(char32_t code) {
  const bool joiner = code == 0x200C || code == 0x200D;
  const bool enclosed_letter = (code >= 0x24B6 && code <= 0x24E9) || (code >= 0x1F130 && code <= 0x1F149) ||
                               (code >= 0x1F150 && code <= 0x1F169) || (code >= 0x1F170 && code <= 0x1F189);
  return category_between(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL) ||
         category_between(code, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PC) || joiner || enclosed_letter;
}

std::string to_normal_form(std::string_view text, NormalForm form) {
  // It composes with nothing, but utf8proc 2.8 drops it after a Hangul syllable.
  constexpr char32_t kJungseongOYae = 0x11A7;
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (form.compatibility ? UTF8PROC_COMPAT : 0));
  const auto is_ascii = [&](size_t offset) { return offset == text.size() || (text[offset] & 0x80) == 0; };

  std::string normal;
  normal.reserve(text.size());
  std::vector<int32_t> pending;
  for (size_t offset = 0; offset < text.size();) {
    const Character character = character_at(text, offset);
    offset += character.bytes;
    const bool starts_afresh = character.bytes == 1 || character.code == kJungseongOYae;
    if (starts_afresh && !pending.empty()) flush_decomposed(pending, form, normal);
    if (character.bytes == 1 && is_ascii(offset)) {
      normal += static_cast<char>(character.code);
      continue;
    }
    std::array<int32_t, 32> parts;  // Unicode's longest decomposition has 18.
    const auto count = utf8proc_decompose_char(static_cast<int32_t>(character.code), parts.data(),
                                               parts.size(), options, nullptr);
    pending.insert(pending.end(), parts.begin(), parts.begin() + count);
  }
  flush_decomposed(pending, form, normal);
  return normal;
}

}  // namespace shardwise::text
