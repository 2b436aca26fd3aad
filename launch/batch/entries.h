// From a line of the input to a request, and from its reply to a line of the output.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "coordinator/api/limits.h"
#include "launch/batch/line_reader.h"

namespace shardwise::launch {

// What a reply's line says of the line that it answers.
struct Origin {
  uint64_t line = 0;
  nlohmann::json id;       // Null if the line has none.
  std::string input_hash;  // Of the line's fields, however they are spelt.
};

struct Entry {
  Origin origin;
  std::string request;  // Empty if the line is refused.
  std::string refusal;
};

class EntryParser {
 public:
  // `flags` are the fields of a line that does not set them.
  EntryParser(std::string input_name, nlohmann::json flags, const coordinator::Limits& limits);

  // `id` is the request's on the socket, since those of lines need not be unique. Throws std::runtime_error
  // if the first line shows that no line can be read.
  Entry parse(const Line& line, const std::string& id);

 private:
  enum class Format : uint8_t { kText, kJsonLines };

  [[nodiscard]] Format choose_format(const Line& first_line) const;
  [[nodiscard]] nlohmann::json read_fields(const Line& line) const;
  [[nodiscard]] std::string write_request(nlohmann::json fields, const std::string& id) const;

  std::string input_name_;
  nlohmann::json flags_;
  coordinator::Limits limits_;
  std::optional<Format> format_;
};

// `reply` is a `done` or an `error`. The line of a `done` depends on nothing but the request.
std::string output_line(const Origin& origin, nlohmann::json reply);

}  // namespace shardwise::launch
