#include "coordinator/api/settings.h"

#include <algorithm>
#include <limits>

#include "coordinator/api/field_checks.h"
#include "coordinator/api/request_error.h"

namespace shardwise::coordinator {

using nlohmann::json;

const json* Settings::find(std::string_view name) const {
  for (const json* source : {&request_, &defaults_.fields}) {
    if (const auto value = source->find(name); value != source->end()) return &*value;
  }
  return nullptr;
}

std::string Settings::label(std::string_view name) const {
  return requested(name) ? std::string(name)
                         : fmt::format("{} (from the model's {})", name, defaults_.file_name);
}

bool Settings::flag(std::string_view name) const {
  const json* value = find(name);
  return value != nullptr && value->get<bool>();
}

std::optional<int32_t> Settings::integer(std::string_view name, int32_t least) const {
  const json* value = find(name);
  if (value == nullptr) return std::nullopt;
  const auto wide = value->get<double>();
  if (wide < least) refuse("{} must be at least {}, not {}", label(name), least, excerpt(*value));
  return static_cast<int32_t>(std::min<double>(wide, std::numeric_limits<int32_t>::max()));
}

std::optional<double> Settings::number(std::string_view name, double least, double most) const {
  const json* value = find(name);
  if (value == nullptr) return std::nullopt;
  const auto number = value->get<double>();
  if (number < least || number > most) {
    refuse("{} must be between {:g} and {:g}, not {}", label(name), least, most, excerpt(*value));
  }
  return number;
}

std::vector<int32_t> Settings::tokens(std::string_view name) const {
  const json* ids = find(name);
  return ids == nullptr ? std::vector<int32_t>() : tokens(name, *ids);
}

std::vector<int32_t> Settings::tokens(std::string_view name, const json& ids) const {
  std::vector<int32_t> tokens;
  tokens.reserve(ids.size());
  for (const json& id : ids) {  // A lone number iterates as a list of one.
    const auto token = id.get<double>();
    if (token < 0 || token >= vocabulary_size_) {
      refuse("{} has the token id {}, outside the vocabulary of {} tokens", label(name), excerpt(id),
             vocabulary_size_);
    }
    tokens.push_back(static_cast<int32_t>(token));
  }
  return tokens;
}

}  // namespace shardwise::coordinator
