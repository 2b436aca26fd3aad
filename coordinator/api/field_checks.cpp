#include "coordinator/api/field_checks.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <vector>

#include "coordinator/api/request_error.h"

namespace shardwise::coordinator {
namespace {

using nlohmann::json;

constexpr size_t kExcerptBytes = 64;
constexpr size_t kParseErrorBytes = 240;           // nlohmann quotes a bad token whole.
constexpr size_t kControlMessageBytes = 64 << 10;  // These are parsed on the I/O thread.
constexpr double kPrefixDistance = 0.25;           // Makes "stop" the nearest to "stop_sequences".
constexpr std::string_view kOtherFields[] = {"prompt", "input_ids", "messages", "type", "id"};

// Counts insertions and deletions.
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char character : from) {
    size_t diagonal = row[0]++;
    for (size_t column = 1; column <= to.size(); ++column) {
      const size_t replaced = diagonal + (character == to[column - 1] ? 0 : 2);
      diagonal = row[column];
      row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

std::string_view nearest_field(std::string_view unknown) {
  std::vector<std::string_view> names(std::begin(kOtherFields), std::end(kOtherFields));
  for (const RequestField& field : request_fields()) names.push_back(field.name);
  unknown = unknown.substr(0, kExcerptBytes);
  // Relative to the lengths, or the shortest names would be near to everything.
  return std::ranges::min(names, {}, [&](std::string_view name) {
    const double distance =
        static_cast<double>(edit_distance(unknown, name)) / static_cast<double>(unknown.size() + name.size());
    return unknown.starts_with(name) ? std::min(distance, kPrefixDistance) : distance;
  });
}

template <class Predicate>
bool is_list_of(const json& value, const Predicate& predicate) {
  return value.is_array() && std::all_of(value.begin(), value.end(), predicate);
}

bool is_token_list(const json& value) { return is_list_of(value, std::mem_fn(&json::is_number_integer)); }

struct KindCheck {
  bool passed;
  std::string_view expected;
};

KindCheck test_kind(FieldKind kind, const json& value) {
  switch (kind) {
    case FieldKind::kBoolean:
      return {value.is_boolean(), "true or false"};
    case FieldKind::kInteger:
      return {value.is_number_integer(), "an integer"};
    case FieldKind::kNumber:
      return {value.is_number(), "a number"};
    case FieldKind::kString:
      return {value.is_string(), "a string"};
    case FieldKind::kStrings:
      return {value.is_string() || is_list_of(value, std::mem_fn(&json::is_string)),
              "a string or a list of strings"};
    case FieldKind::kTokens:
      return {value.is_number_integer() || is_token_list(value), "a token id or a list of token ids"};
    case FieldKind::kTokenLists:
      return {is_list_of(value, is_token_list), "a list of lists of token ids"};
    case FieldKind::kTokenBiases:
      return {value.is_object() && std::all_of(value.begin(), value.end(), std::mem_fn(&json::is_number)),
              R"(an object from token id to number, such as {"42": -100})"};
    case FieldKind::kBooleanOrCount:
      return {value.is_boolean() || (value.is_number_unsigned() && value != 0),
              "true, false or a positive count of tokens"};
    case FieldKind::kBooleanOrNever:
      return {value.is_boolean() || value == "never", R"(true, false or "never")"};
  }
  return {false, "of a known kind"};
}

void check_other_field(const std::string& name, const json& value) {
  if (name == "messages") refuse("messages is not supported yet: send prompt or input_ids");
  if (name != "input_ids") return check_kind(name, FieldKind::kString, value);
  if (!is_token_list(value)) refuse("input_ids must be one flat list of token ids, not {}", excerpt(value));
}

}  // namespace

json parse_object(std::string_view message) {
  json object;
  try {
    object = json::parse(message);
  } catch (const json::exception& error) {
    const std::string_view cause = error.what();
    refuse("the request is not valid JSON: {}", cause.substr(cause.find(' ') + 1, kParseErrorBytes));
  }
  if (!object.is_object()) refuse("a request must be a JSON object, not {}", excerpt(object));
  return object;
}

json parse_request_fields(std::string_view message) {
  json object = parse_object(message);
  auto& fields = object.get_ref<json::object_t&>();
  for (const auto& [name, value] : fields) {
    const auto field = std::ranges::find(request_fields(), name, &RequestField::name);
    if (field != request_fields().end()) {
      if (!value.is_null()) check_kind(name, field->kind, value);
    } else if (std::ranges::find(kOtherFields, name) != std::end(kOtherFields)) {
      if (!value.is_null()) check_other_field(name, value);
    } else {
      refuse("unknown field {}; did you mean \"{}\"?", excerpt(name), nearest_field(name));
    }
  }
  std::erase_if(fields, [](const auto& field) { return field.second.is_null(); });
  return object;
}

void check_control_message(std::string_view message) {
  constexpr std::string_view kRule = "a cancel or status message has only type and id";
  if (message.size() > kControlMessageBytes) refuse("{}, but this one has {} bytes", kRule, message.size());
  const json object = parse_object(message);
  for (const auto& [name, value] : object.get_ref<const json::object_t&>()) {
    if (name != "type" && name != "id") refuse("unknown field {}: {}", excerpt(name), kRule);
    if (!value.is_null()) check_kind(name, FieldKind::kString, value);
  }
}

void check_kind(std::string_view name, FieldKind kind, const json& value) {
  const KindCheck check = test_kind(kind, value);
  if (!check.passed) refuse("{} must be {}, not {}", name, check.expected, excerpt(value));
}

std::string excerpt(const json& value) {
  // Nested values are not written out: dump() recurses, and a model's file has no limit of depth.
  const bool is_flat = std::all_of(value.begin(), value.end(), std::mem_fn(&json::is_primitive));
  if (!is_flat) return fmt::format("a nested {}", value.type_name());
  std::string text = value.dump(-1, ' ', false, json::error_handler_t::replace);
  return text.size() <= kExcerptBytes ? text : text.substr(0, kExcerptBytes) + "...";
}

}  // namespace shardwise::coordinator
