// A request's fields, over the model's defaults.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/api/model_defaults.h"

namespace shardwise::coordinator {

// The kinds of the values have been checked already. A value out of range throws RequestError.
class Settings {
 public:
  // Both objects must outlive this one.
  Settings(const nlohmann::json& request, const ModelDefaults& defaults, int32_t vocabulary_size)
      : request_(request), defaults_(defaults), vocabulary_size_(vocabulary_size) {}

  // Null if neither sets the field.
  [[nodiscard]] const nlohmann::json* find(std::string_view name) const;
  [[nodiscard]] bool requested(std::string_view name) const { return request_.contains(name); }
  // The field's name for a message, with the model's file if the value came from there.
  [[nodiscard]] std::string label(std::string_view name) const;

  [[nodiscard]] bool flag(std::string_view name) const;
  // Values past the range of int32_t are all the same to us, and are clamped.
  [[nodiscard]] std::optional<int32_t> integer(std::string_view name, int32_t least) const;
  [[nodiscard]] std::optional<double> number(std::string_view name, double least, double most) const;
  [[nodiscard]] std::vector<int32_t> tokens(std::string_view name) const;
  // `ids` is part of the field `name`.
  [[nodiscard]] std::vector<int32_t> tokens(std::string_view name, const nlohmann::json& ids) const;

  [[nodiscard]] const ModelDefaults& defaults() const { return defaults_; }
  [[nodiscard]] int32_t vocabulary_size() const { return vocabulary_size_; }

 private:
  const nlohmann::json& request_;
  const ModelDefaults& defaults_;
  int32_t vocabulary_size_;
};

}  // namespace shardwise::coordinator
