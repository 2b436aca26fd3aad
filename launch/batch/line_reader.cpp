#include "launch/batch/line_reader.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace shardwise::launch {
namespace {

constexpr size_t kChunkBytes = 64 << 10;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Without its mark, UTF-16 shows by the zero in its first character.
bool is_utf16(std::string_view first_line) {
  return first_line.starts_with("\xFF\xFE") || first_line.starts_with("\xFE\xFF") ||
         first_line.find('\0') < 2;
}

}  // namespace

LineReader::LineReader(const std::string& path, uint64_t longest_line)
    : name_(path == "-" ? "stdin" : path),
      file_(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path.c_str(), O_RDONLY | O_CLOEXEC)),
      longest_line_(longest_line) {
  if (!file_.is_open()) throw_errno("cannot read " + name_);
}

std::optional<Line> LineReader::next() {
  while (!has_ended_) {
    if (position_ == chunk_.size()) {
      if (!is_readable(0)) break;
      read_chunk();
      if (has_ended_) return take_line();
      continue;
    }
    if (std::exchange(follows_return_, false) && chunk_[position_] == '\n') ++position_;
    const std::string_view rest = std::string_view(chunk_).substr(position_);
    const size_t length =
        std::ranges::find_if(rest, [](char byte) { return byte == '\n' || byte == '\r'; }) - rest.begin();
    const size_t room = longest_line_ - line_.text.size();
    line_.text += rest.substr(0, std::min(length, room));
    line_.is_too_long = line_.is_too_long || length > room;
    position_ += length;
    if (length == rest.size()) continue;
    follows_return_ = chunk_[position_++] == '\r';
    if (std::optional<Line> line = take_line()) return line;
  }
  return std::nullopt;
}

std::optional<Line> LineReader::wait_for_next() {
  std::optional<Line> line = next();
  while (!line && !has_ended_) {
    if (is_readable(-1)) line = next();
  }
  return line;
}

std::optional<uint64_t> LineReader::count_lines() {
  struct stat status {};
  if (fstat(file_.get(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  const off_t start = lseek(file_.get(), 0, SEEK_CUR);
  uint64_t count = 0;
  while (wait_for_next()) ++count;
  if (lseek(file_.get(), start, SEEK_SET) < 0) throw_errno("cannot read " + name_);
  line_ = {.number = 1};
  follows_return_ = has_ended_ = false;
  return count;
}

bool LineReader::is_readable(int wait_milliseconds) const {
  pollfd watched{.fd = file_.get(), .events = POLLIN};
  return poll(&watched, 1, wait_milliseconds) > 0;
}

void LineReader::read_chunk() {
  chunk_.resize(kChunkBytes);
  const ssize_t count = read(file_.get(), chunk_.data(), chunk_.size());
  if (count < 0 && errno != EINTR && errno != EAGAIN) throw_errno("cannot read " + name_);
  chunk_.resize(std::max<ssize_t>(count, 0));
  position_ = 0;
  has_ended_ = count == 0;
}

std::optional<Line> LineReader::take_line() {
  Line line = std::exchange(line_, {.number = line_.number + 1});
  if (line.number == 1 && is_utf16(line.text)) {
    throw std::runtime_error(name_ + " is UTF-16 or UTF-32 text: save it as UTF-8");
  }
  // On any line, since files get joined.
  if (line.text.starts_with(kByteOrderMark)) line.text.erase(0, kByteOrderMark.size());
  if (!line.is_too_long && line.text.find_first_not_of(" \t") == std::string::npos) return std::nullopt;
  return line;
}

}  // namespace shardwise::launch
