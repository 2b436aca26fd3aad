#include "launch/system/sizes.h"

#include <fmt/format.h>

#include <cctype>
#include <charconv>
#include <cmath>
#include <stdexcept>

namespace shardwise::launch {
namespace {

constexpr std::string_view kPrefixes = "KMGT";

}  // namespace

uint64_t parse_size(std::string_view text) {
  const char* const end = text.data() + text.size();
  double number = 0;
  const auto parsed = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  std::string unit(parsed.ptr, end);
  for (char& letter : unit) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));

  if (!unit.empty() && kPrefixes.find(unit[0]) != std::string_view::npos) {
    number *= std::pow(1024.0, static_cast<double>(kPrefixes.find(unit[0]) + 1));
    unit.erase(0, unit.substr(1) == "IB" ? 2 : 1);
  }
  if (parsed.ec != std::errc() || !(unit.empty() || unit == "B") || !(number >= 1 && number < 0x1p63)) {
    throw std::invalid_argument(fmt::format("expected a size such as 512M or 4G, got '{}'", text));
  }
  return static_cast<uint64_t>(number);
}

std::string format_size(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  double number = static_cast<double>(bytes) / 1024;
  size_t prefix = 0;
  for (; number >= 1024 && prefix + 1 < kPrefixes.size(); ++prefix) number /= 1024;
  return fmt::format("{:.{}f} {}iB", number, number < 10 ? 2 : number < 100 ? 1 : 0, kPrefixes[prefix]);
}

}  // namespace shardwise::launch
