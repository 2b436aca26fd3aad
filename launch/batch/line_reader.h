// The lines of a batch's input, as they come, whatever saved them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "launch/system/file_descriptor.h"

namespace shardwise::launch {

struct Line {
  uint64_t number = 0;       // As an editor counts, blank lines included.
  std::string text;          // Without a byte order mark or the line's ending.
  bool is_too_long = false;  // Then `text` is only its start.
};

// Lines end with LF, CRLF or CR, and blank ones are skipped. Failures throw std::runtime_error.
class LineReader {
 public:
  // "-" is stdin.
  LineReader(const std::string& path, uint64_t longest_line);

  // Nothing at the end, or if a whole line has not come yet: it never waits for a pipe.
  std::optional<Line> next();
  // Waits for a line, and gives nothing only at the end.
  std::optional<Line> wait_for_next();
  [[nodiscard]] bool has_ended() const { return has_ended_; }

  // Reads a regular file through and goes back, so call it first. Nothing for a pipe.
  std::optional<uint64_t> count_lines();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] int descriptor() const { return file_.get(); }

 private:
  [[nodiscard]] bool is_readable(int wait_milliseconds) const;
  void read_chunk();
  // Ends the line that has been gathered. Nothing if it is blank.
  std::optional<Line> take_line();

  std::string name_;
  FileDescriptor file_;
  uint64_t longest_line_;
  std::string chunk_;
  size_t position_ = 0;
  Line line_{.number = 1};
  bool follows_return_ = false;
  bool has_ended_ = false;
};

}  // namespace shardwise::launch
