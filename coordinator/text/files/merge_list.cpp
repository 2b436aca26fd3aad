#include "coordinator/text/files/merge_list.h"

#include <fmt/core.h>

#include <sstream>
#include <stdexcept>

#include "coordinator/text/files/file_bytes.h"
#include "coordinator/text/unicode.h"

namespace shardwise::text {

bool append_merge(std::string_view line, StringList& halves) {
  if (line.starts_with("#version")) return true;
  const size_t space = line.find(' ');
  if (space == std::string_view::npos || space != line.rfind(' ')) return false;
  halves.push_back(line.substr(0, space));
  halves.push_back(line.substr(space + 1));
  return true;
}

StringList read_merge_list(const std::filesystem::path& file) {
  constexpr size_t kLimitMib = 64;
  constexpr std::string_view kByteOrderMark = "\uFEFF";
  std::string bytes = file_bytes(file, kLimitMib);
  if (!is_utf8(bytes)) throw std::runtime_error("not valid UTF-8");
  if (bytes.starts_with(kByteOrderMark)) bytes.erase(0, kByteOrderMark.size());

  StringList halves;
  std::istringstream lines(std::move(bytes));
  std::string line;
  for (size_t number = 1; std::getline(lines, line); ++number) {
    if (line.ends_with('\r')) line.pop_back();
    if (!line.empty() && !append_merge(line, halves))
      throw std::runtime_error(fmt::format("line {} is not a pair of tokens", number));
  }
  return halves;
}

}  // namespace shardwise::text
