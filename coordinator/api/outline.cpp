#include "coordinator/api/outline.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "coordinator/api/request_error.h"

namespace shardwise::coordinator {
namespace {

constexpr size_t kLongestEscape = 6;  // \u0041 stands for one byte.
constexpr size_t kLongestKeyword = 8 * kLongestEscape + 2;

// The string literal that opens at `start`, with its quotes.
std::string_view literal_at(std::string_view message, size_t start) {
  for (size_t end = message.find('"', start + 1); end != std::string_view::npos;
       end = message.find('"', end + 1)) {
    const size_t backslashes = end - 1 - message.find_last_not_of('\\', end - 1);
    if (backslashes % 2 == 0) return message.substr(start, end + 1 - start);
  }
  return message.substr(start);
}

std::optional<std::string> text_of(std::string_view literal) {
  nlohmann::json text = nlohmann::json::parse(literal, nullptr, /*allow_exceptions=*/false);
  if (!text.is_string()) return std::nullopt;
  return std::move(text.get_ref<std::string&>());
}

bool spells(std::string_view literal, std::string_view keyword) {
  if (literal.size() < 2 || literal.size() > kLongestKeyword) return false;
  if (literal.find('\\') != std::string_view::npos) return text_of(literal) == keyword;
  return literal.substr(1, literal.size() - 2) == keyword;
}

MessageType type_of(std::string_view literal) {
  if (literal.empty() || spells(literal, "generate")) return MessageType::kGenerate;
  if (spells(literal, "tokenize")) return MessageType::kTokenize;
  if (spells(literal, "cancel")) return MessageType::kCancel;
  return spells(literal, "status") ? MessageType::kStatus : MessageType::kUnknown;
}

}  // namespace

Outline outline_of(std::string_view message, const Limits& limits) {
  std::string_view key;
  std::string_view name;
  std::string_view type;
  bool at_value = false;
  int64_t depth = 0;
  int64_t deepest = 0;
  for (size_t position = 0; position < message.size(); ++position) {
    const char character = message[position];
    if (character == '{' || character == '[') {
      deepest = std::max(deepest, ++depth);
    } else if (character == '}' || character == ']') {
      --depth;
    } else if (character == ':' || character == ',') {
      at_value = character == ':';
    } else if (character == '"') {
      const std::string_view literal = literal_at(message, position);
      position += literal.size() - 1;
      if (depth != 1) continue;
      if (!at_value) {
        key = literal;
      } else if (spells(key, "id")) {
        name = literal;
      } else if (spells(key, "type")) {
        type = literal;
      }
    }
  }

  Outline outline{.type = type_of(type), .bytes = message.size(), .depth = static_cast<uint64_t>(deepest)};
  outline.name_is_too_long = name.size() / kLongestEscape > limits.id_bytes;
  if (!name.empty() && !outline.name_is_too_long) outline.name = text_of(name);
  if (outline.name && outline.name->size() > limits.id_bytes) {
    outline.name.reset();
    outline.name_is_too_long = true;
  }
  return outline;
}

void check_limits(const Outline& outline, const Limits& limits) {
  if (outline.bytes > limits.request_bytes) {
    refuse("the request has {} bytes, over {}", outline.bytes,
           describe_limit(limits, &Limits::request_bytes));
  }
  if (outline.depth > limits.request_depth) {
    refuse("the request's JSON has a depth of {}, over {}", outline.depth,
           describe_limit(limits, &Limits::request_depth));
  }
  if (outline.name_is_too_long) refuse("id is longer than {}", describe_limit(limits, &Limits::id_bytes));
}

}  // namespace shardwise::coordinator
