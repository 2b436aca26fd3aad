#include "launch/cli/values.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <stdexcept>

namespace shardwise::launch {
namespace {

template <typename Number>
std::optional<Number> whole_text_as(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

[[noreturn]] void refuse(std::string_view text, std::string_view expected) {
  throw std::invalid_argument(fmt::format("expected {}, got '{}'", expected, text));
}

}  // namespace

int64_t parse_integer(std::string_view text) {
  const auto integer = whole_text_as<int64_t>(text);
  if (!integer) refuse(text, "an integer");
  return *integer;
}

int64_t parse_count(std::string_view text, int64_t most) {
  const int64_t count = whole_text_as<int64_t>(text).value_or(0);
  if (count < 1 || count > most) refuse(text, fmt::format("an integer from 1 to {}", most));
  return count;
}

double parse_number(std::string_view text) {
  const auto number = whole_text_as<double>(text);
  if (!number || !std::isfinite(*number)) refuse(text, "a number");
  return *number;
}

double parse_positive(std::string_view text, double most) {
  const double number = parse_number(text);
  if (number <= 0 || number > most) refuse(text, fmt::format("a number above 0 and at most {}", most));
  return number;
}

std::vector<int32_t> parse_indices(std::string_view text) {
  std::vector<int32_t> indices;
  for (size_t begin = 0; begin <= text.size();) {
    const size_t end = std::min(text.find(',', begin), text.size());
    const int32_t index = whole_text_as<int32_t>(text.substr(begin, end - begin)).value_or(-1);
    if (index < 0 || std::ranges::count(indices, index) > 0) refuse(text, "different numbers, such as 0,1");
    indices.push_back(index);
    begin = end + 1;
  }
  return indices;
}

std::string parse_choice(const std::string& text, std::initializer_list<std::string_view> choices) {
  if (std::ranges::find(choices, text) == choices.end()) {
    refuse(text, fmt::format("one of {}", fmt::join(choices, ", ")));
  }
  return text;
}

std::string parse_endpoint(const std::string& text) {
  constexpr size_t kSchemeLength = std::string_view("tcp://").size();
  const size_t colon = text.rfind(':');
  const std::string port = text.substr(colon + 1);
  const bool is_tcp =
      text.starts_with("tcp://") && colon > kSchemeLength && (port == "*" || whole_text_as<uint16_t>(port));
  const bool is_ipc = text.starts_with("ipc://") && text.size() > kSchemeLength;
  if (!is_tcp && !is_ipc) refuse(text, "an endpoint such as tcp://127.0.0.1:5555 or ipc:///path");
  return text;
}

}  // namespace shardwise::launch
