// A tokenizer's JSON file, parsed within limits.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/text/vocabulary.h"

namespace shardwise::text {

// A value, or the absence of one, that knows its path. Each accessor throws std::runtime_error, naming the
// path, if the value is not of its kind. Null counts as absent.
class JsonField {
 public:
  JsonField(const nlohmann::json* value, std::string path);

  [[nodiscard]] bool present() const { return value_ != nullptr; }
  [[nodiscard]] bool is_string() const;
  [[nodiscard]] bool is_zero() const;

  // An absent field has absent members, no keys and no items.
  JsonField operator[](std::string_view key) const;
  [[nodiscard]] std::vector<std::string> keys() const;
  [[nodiscard]] std::vector<JsonField> items() const;

  [[nodiscard]] const std::string& string() const;
  [[nodiscard]] const std::string& character() const;
  [[nodiscard]] bool flag(bool if_absent) const;
  // From 0 to below kIdLimit.
  [[nodiscard]] int32_t integer() const;

  [[noreturn]] void refuse(std::string_view complaint) const;

 private:
  const nlohmann::json* value_;
  std::string path_;
};

// Nearly all of a tokenizer.json is model.vocab and model.merges. They are read straight into flat lists, and
// are empty in the tree.
struct JsonDocument {
  // Throws std::runtime_error.
  explicit JsonDocument(const std::filesystem::path& file);

  [[nodiscard]] JsonField root() const { return {tree.get(), ""}; }

  std::shared_ptr<nlohmann::json> tree;
  StringList spellings;
  std::vector<int32_t> ids;
  StringList merge_halves;
};

}  // namespace shardwise::text
