// Typed, range-checked reading of the JSON in a checkpoint.
#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardwise::worker {

// Every failure throws std::runtime_error naming the file and the field. A null field counts as left out.
class JsonObject {
 public:
  static constexpr size_t kLargestText = 16 << 20;

  // `source` names the text in errors.
  JsonObject(std::string_view text, std::string source);

  [[nodiscard]] std::vector<std::string> keys() const;
  [[nodiscard]] bool has(std::string_view key) const;
  // For the few fields where null and absence mean different things.
  [[nodiscard]] bool is_null(std::string_view key) const;

  // Without a fallback, the field is required.
  [[nodiscard]] int32_t integer(std::string_view key, int32_t least, int32_t most,
                                std::optional<int32_t> fallback = {}) const;
  [[nodiscard]] double positive_number(std::string_view key, std::optional<double> fallback = {}) const;
  [[nodiscard]] double number(std::string_view key, std::optional<double> fallback = {}) const;
  [[nodiscard]] bool flag(std::string_view key, bool fallback) const;
  [[nodiscard]] std::string text(std::string_view key, std::optional<std::string> fallback = {}) const;
  [[nodiscard]] std::vector<std::string> texts(std::string_view key) const;
  [[nodiscard]] std::vector<uint64_t> sizes(std::string_view key) const;
  // An empty object if the field is left out.
  [[nodiscard]] JsonObject object(std::string_view key) const;

  // Throws "SOURCE: 'KEY' PROBLEM".
  [[noreturn]] void reject(std::string_view key, std::string_view problem) const;

 private:
  JsonObject(std::shared_ptr<const nlohmann::json> value, std::string source)
      : value_(std::move(value)), source_(std::move(source)) {}

  [[nodiscard]] const nlohmann::json& required(std::string_view key) const;
  template <typename Item, typename Test>
  std::vector<Item> list(std::string_view key, std::string_view kind, const Test& is_item) const;

  std::shared_ptr<const nlohmann::json> value_;
  std::string source_;
};

}  // namespace shardwise::worker
