#include "launch/batch/entries.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <iterator>
#include <utility>

#include "coordinator/api/field_checks.h"
#include "coordinator/api/outline.h"
#include "coordinator/api/request_error.h"

namespace shardwise::launch {
namespace {

using coordinator::Limits;
using coordinator::refuse;
using nlohmann::json;

// FNV-1a: unlike std::hash, it is the same in every build.
std::string hash_of(std::string_view bytes) {
  uint32_t hash = 2166136261;
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 16777619;
  return fmt::format("{:08x}", hash);
}

std::string extension_of(const std::string& name) {
  std::string extension = std::filesystem::path(name).extension();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  return extension;
}

// The first characters that are not blank.
std::string opening_of(std::string_view text) {
  std::string opening;
  for (const char character : text) {
    if (character != ' ' && character != '\t') opening += character;
    if (opening.size() == 3) break;
  }
  return opening;
}

}  // namespace

EntryParser::EntryParser(std::string input_name, json flags, const Limits& limits)
    : input_name_(std::move(input_name)), flags_(std::move(flags)), limits_(limits) {}

Entry EntryParser::parse(const Line& line, const std::string& id) {
  if (!format_) format_ = choose_format(line);
  Entry entry{.origin = {.line = line.number}};
  try {
    json fields = read_fields(line);
    entry.origin.input_hash = hash_of(fields.dump());
    entry.origin.id = fields.value("id", json());
    entry.request = write_request(std::move(fields), id);
  } catch (const coordinator::RequestError& error) {
    entry.refusal = error.what();
  } catch (const json::type_error&) {
    entry.refusal = "the text is not valid UTF-8: save the file as UTF-8";
  }
  if (entry.origin.input_hash.empty()) entry.origin.input_hash = hash_of(line.text);
  return entry;
}

EntryParser::Format EntryParser::choose_format(const Line& first_line) const {
  const std::string extension = extension_of(input_name_);
  if (extension == ".txt") return Format::kText;
  const bool is_json = extension == ".jsonl" || extension == ".ndjson" || extension == ".json";
  const std::string opening = opening_of(first_line.text);
  if (opening == "[" || opening == "[{" || opening == R"([{")") {
    throw std::runtime_error(
        fmt::format("{} is a JSON array, but a batch has one request on each line: `jq -c '.[]'` converts it",
                    input_name_));
  }
  return is_json || opening == "{" || opening.starts_with(R"({")") ? Format::kJsonLines : Format::kText;
}

json EntryParser::read_fields(const Line& line) const {
  if (line.is_too_long) refuse("it is longer than {}", describe_limit(limits_, &Limits::request_bytes));
  if (format_ == Format::kText) return {{"prompt", line.text}};
  check_limits(coordinator::outline_of(line.text, limits_), limits_);
  if (opening_of(line.text).starts_with('[')) refuse("a request must be a JSON object, not a JSON array");
  return coordinator::parse_object(line.text);
}

std::string EntryParser::write_request(json fields, const std::string& id) const {
  if (const json type = fields.value("type", json()); !type.is_null() && type != "generate") {
    refuse("type is {}, but a batch has only requests to generate", coordinator::excerpt(type));
  }
  for (const auto& [name, value] : flags_.items()) {
    if (json& field = fields[name]; field.is_null()) field = value;
  }
  fields.erase("stream");
  fields["id"] = id;
  std::string request = fields.dump();
  // Escapes make text longer, and far past the limit the coordinator drops the connection.
  check_limits({.bytes = request.size()}, limits_);
  return request;
}

std::string output_line(const Origin& origin, json reply) {
  reply.erase("id");
  if (!origin.id.is_null()) reply["id"] = origin.id;
  reply["input_hash"] = origin.input_hash;
  if (reply.at("type") == "error") {
    reply["line"] = origin.line;
    reply["message"] = fmt::format("line {}: {}", origin.line, reply.at("message").get<std::string>());
  } else {
    reply.at("usage").erase("cached_tokens");  // It depends on what ran before.
  }
  return reply.dump(-1, ' ', false, json::error_handler_t::replace) + '\n';
}

}  // namespace shardwise::launch
