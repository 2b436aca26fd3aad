#include "launch/hub/names.h"

#include <algorithm>
#include <cctype>

namespace shardwise::launch {
namespace {

bool is_word(std::string_view text, size_t longest) {
  const auto is_edge = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  const auto is_inner = [&](unsigned char letter) {
    return is_edge(letter) || letter == '-' || letter == '.';
  };
  return !text.empty() && text.size() <= longest && is_edge(text.front()) && is_edge(text.back()) &&
         std::ranges::all_of(text, is_inner) && text.find("..") == std::string_view::npos;
}

bool is_hexadecimal(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace

bool is_repository_name(std::string_view name) {
  constexpr size_t kLongestPart = 96;
  // The cache writes the slash as two dashes.
  if (name.find("--") != std::string_view::npos) return false;
  const size_t slash = name.find('/');
  return is_word(name.substr(0, slash), kLongestPart) &&
         (slash == std::string_view::npos || is_word(name.substr(slash + 1), kLongestPart));
}

bool is_contained_path(std::string_view path) {
  if (std::ranges::any_of(path, [](unsigned char letter) { return std::iscntrl(letter) != 0; })) return false;
  for (;;) {
    const std::string_view part = path.substr(0, path.find('/'));
    if (part.empty() || part == "." || part == "..") return false;
    if (part.size() == path.size()) return true;
    path.remove_prefix(part.size() + 1);
  }
}

bool is_etag(std::string_view etag) { return is_word(etag, 128); }
bool is_sha1(std::string_view text) { return is_hexadecimal(text, 40); }
bool is_sha256(std::string_view text) { return is_hexadecimal(text, 64); }

}  // namespace shardwise::launch
