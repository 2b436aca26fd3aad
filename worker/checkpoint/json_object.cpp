#include "worker/checkpoint/json_object.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace shardwise::worker {

using nlohmann::json;

// Values are never copied or printed whole: unlike parsing, those recurse, and the file sets the depth.
JsonObject::JsonObject(std::string_view text, std::string source) : source_(std::move(source)) {
  if (text.size() > kLargestText) {
    throw std::runtime_error(
        fmt::format("{} has {} bytes of JSON, over the limit of {}", source_, text.size(), kLargestText));
  }
  try {
    value_ = std::make_shared<const json>(json::parse(text));
  } catch (const json::exception& error) {
    throw std::runtime_error(fmt::format("{} is not valid JSON: {:.200}", source_, error.what()));
  }
  if (!value_->is_object()) throw std::runtime_error(source_ + " is not a JSON object");
}

void JsonObject::reject(std::string_view key, std::string_view problem) const {
  throw std::runtime_error(fmt::format("{}: '{}' {}", source_, key, problem));
}

std::vector<std::string> JsonObject::keys() const {
  std::vector<std::string> keys;
  for (const auto& item : value_->items()) keys.push_back(item.key());
  return keys;
}

bool JsonObject::has(std::string_view key) const { return value_->contains(key) && !is_null(key); }

bool JsonObject::is_null(std::string_view key) const {
  const auto found = value_->find(key);
  return found != value_->end() && found->is_null();
}

const json& JsonObject::required(std::string_view key) const {
  if (!has(key)) reject(key, "is missing");
  return *value_->find(key);
}

int32_t JsonObject::integer(std::string_view key, int32_t least, int32_t most,
                            std::optional<int32_t> fallback) const {
  const double value = number(key, fallback);
  if (value != std::trunc(value) || value < least || value > most) {
    reject(key, fmt::format("must be a whole number from {} to {}, not {}", least, most, value));
  }
  return static_cast<int32_t>(value);
}

double JsonObject::positive_number(std::string_view key, std::optional<double> fallback) const {
  const double value = number(key, fallback);
  if (value <= 0) reject(key, fmt::format("must be above zero, not {}", value));
  return value;
}

double JsonObject::number(std::string_view key, std::optional<double> fallback) const {
  if (fallback && !has(key)) return *fallback;
  if (!required(key).is_number()) reject(key, "must be a number");
  return required(key).get<double>();
}

bool JsonObject::flag(std::string_view key, bool fallback) const {
  if (!has(key)) return fallback;
  if (!required(key).is_boolean()) reject(key, "must be true or false");
  return required(key).get<bool>();
}

std::string JsonObject::text(std::string_view key, std::optional<std::string> fallback) const {
  if (fallback && !has(key)) return *std::move(fallback);
  if (!required(key).is_string()) reject(key, "must be a string");
  return required(key).get<std::string>();
}

template <typename Item, typename Test>
std::vector<Item> JsonObject::list(std::string_view key, std::string_view kind, const Test& is_item) const {
  const json& items = required(key);
  if (!items.is_array() || !std::all_of(items.begin(), items.end(), is_item)) {
    reject(key, fmt::format("must be a list of {}", kind));
  }
  return items.get<std::vector<Item>>();
}

std::vector<std::string> JsonObject::texts(std::string_view key) const {
  return list<std::string>(key, "strings", std::mem_fn(&json::is_string));
}

std::vector<uint64_t> JsonObject::sizes(std::string_view key) const {
  return list<uint64_t>(key, "whole numbers from 0 up", std::mem_fn(&json::is_number_unsigned));
}

JsonObject JsonObject::object(std::string_view key) const {
  std::string source = fmt::format("{}: '{}'", source_, key);
  if (!has(key)) return {std::make_shared<const json>(json::value_t::object), std::move(source)};
  if (!required(key).is_object()) reject(key, "must be an object");
  return {std::shared_ptr<const json>(value_, &required(key)), std::move(source)};
}

}  // namespace shardwise::worker
