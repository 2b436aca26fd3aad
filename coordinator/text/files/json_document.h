// A tokenizer's JSON file, parsed within limits.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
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
  enum class Layout { kTree, kVocabulary };  // The latter is a vocab.json: all of it is a vocabulary.

  // Throws std::runtime_error.
  explicit JsonDocument(const std::filesystem::path& file, Layout layout = Layout::kTree);

  [[nodiscard]] JsonField root() const { return {tree.get(), ""}; }

  std::shared_ptr<nlohmann::json> tree;
  StringList spellings;
  std::vector<int32_t> ids;    // if the vocabulary is an object
  std::vector<double> scores;  // if it is a list of pairs
  StringList merge_halves;
};

// Calls `visit` with the root of the file, if there is such a file. Errors name it.
void visit_if_present(const std::filesystem::path& file, const std::function<void(const JsonField&)>& visit);

}  // namespace shardwise::text
