#include "coordinator/text/files/json_document.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <utility>

#include "coordinator/text/files/file_bytes.h"
#include "coordinator/text/files/merge_list.h"
#include "coordinator/text/files/naming_file.h"
#include "coordinator/text/unicode.h"

namespace shardwise::text {
namespace {

using Json = nlohmann::json;

constexpr size_t kLimitMib = 128;
constexpr size_t kDepthLimit = 32;
constexpr size_t kTreeValueLimit = 1'000'000;
constexpr size_t kPlainKeyBytes = 64;

bool is_id(const Json& value) { return value.is_number_unsigned() && value.get<uint64_t>() < kIdLimit; }

// The tokenizers library divides a decimal's digits by a power of ten, which can miss the nearest double.
// That last bit of a score decides between cuts that would tie, as in a row of dashes. Nothing for other
// forms.
std::optional<double> as_serde_reads(std::string text) {
  const size_t point = text.find('.');
  if (point == std::string::npos) return std::nullopt;
  text.erase(point, 1);
  int64_t digits = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), digits);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return static_cast<double>(digits) / std::pow(10.0, static_cast<double>(text.size() - point));
}

// Receives the events of nlohmann's SAX parser.
class DocumentBuilder {
 public:
  DocumentBuilder(JsonDocument& document, JsonDocument::Layout layout)
      : document_(document), layout_(layout) {}

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(int64_t value) { return add(value); }
  bool number_unsigned(uint64_t value) { return add(value); }
  bool number_float(double value, const std::string& text) {
    return add(as_serde_reads(text).value_or(value));
  }
  bool binary(Json::binary_t&) { return false; }

  bool string(std::string& value) {
    if (table_ == Table::kMergePair) {
      document_.merge_halves.push_back(value);
    } else if (table_ == Table::kMerges) {
      if (!append_merge(value, document_.merge_halves)) refuse_merge();
      merges_ = document_.merge_halves.size() / 2;
    } else if (table_ == Table::kScoredPiece && document_.spellings.size() == pieces_) {
      document_.spellings.push_back(value);
    } else {
      add(value);
    }
    return true;
  }

  bool key(std::string& key) {
    if (table_ == Table::kVocabulary) {
      document_.spellings.push_back(key);
    } else {
      key_ = key;
      if (open_.size() == 1) in_model_ = key == "model";
    }
    return true;
  }

  bool start_object(size_t) {
    const bool is_vocabulary = layout_ == JsonDocument::Layout::kVocabulary || at_model("vocab");
    return open(Json::value_t::object, is_vocabulary ? Table::kVocabulary : Table::kNone);
  }
  bool end_object() { return close(); }

  bool start_array(size_t) {
    if (table_ == Table::kMerges || table_ == Table::kScoredPieces) {
      table_ = table_ == Table::kMerges ? Table::kMergePair : Table::kScoredPiece;
      return true;
    }
    if (at_model("merges")) return open(Json::value_t::array, Table::kMerges);
    return open(Json::value_t::array, at_model("vocab") ? Table::kScoredPieces : Table::kNone);
  }

  bool end_array() {
    if (table_ == Table::kMergePair) {
      if (document_.merge_halves.size() != 2 * (merges_ + 1)) refuse_merge();
      ++merges_;
      table_ = Table::kMerges;
    } else if (table_ == Table::kScoredPiece) {
      if (document_.scores.size() != pieces_ + 1) refuse_piece();
      ++pieces_;
      table_ = Table::kScoredPieces;
    } else {
      close();
    }
    return true;
  }

  // The library's own message quotes the file, at any length and in any encoding.
  [[noreturn]] bool parse_error(size_t position, const std::string&, const Json::exception&) {
    throw std::runtime_error(fmt::format("not valid JSON at byte {}", position));
  }

 private:
  enum class Table { kNone, kVocabulary, kScoredPieces, kScoredPiece, kMerges, kMergePair };

  [[nodiscard]] bool at_model(std::string_view key) const {
    return in_model_ && open_.size() == 2 && key_ == key;
  }

  [[noreturn]] void refuse_merge() const {
    throw std::runtime_error(fmt::format("merge {} is not a pair of tokens", merges_ + 1));
  }

  [[noreturn]] void refuse_piece() const {
    throw std::runtime_error(fmt::format("entry {} of the vocabulary is not a piece and its score", pieces_));
  }

  bool add(Json value) {
    if (table_ == Table::kNone) {
      if (++tree_values_ > kTreeValueLimit) {
        throw std::runtime_error(
            fmt::format("over {} values besides the vocabulary and merges", kTreeValueLimit));
      }
      Json* parent = open_.empty() ? nullptr : open_.back();
      added_ = parent == nullptr    ? document_.tree.get()
               : parent->is_array() ? &parent->emplace_back()
                                    : &(*parent)[key_];
      *added_ = std::move(value);
    } else if (table_ == Table::kScoredPieces || table_ == Table::kScoredPiece) {
      if (!value.is_number() || document_.spellings.size() != document_.scores.size() + 1) refuse_piece();
      document_.scores.push_back(value.get<double>());
    } else if (table_ != Table::kVocabulary) {
      refuse_merge();
    } else if (is_id(value)) {
      document_.ids.push_back(value.get<int32_t>());
    } else {
      throw std::runtime_error(fmt::format("the id of {} must be a whole number below {}",
                                           quote(document_.spellings[document_.ids.size()]), kIdLimit));
    }
    return true;
  }

  bool open(Json::value_t kind, Table table) {
    if (open_.size() == kDepthLimit)
      throw std::runtime_error(fmt::format("nested over {} deep", kDepthLimit));
    add(kind);
    const bool is_vocabulary = table == Table::kVocabulary || table == Table::kScoredPieces;
    if (is_vocabulary && std::exchange(has_vocabulary_, true))
      throw std::runtime_error("there are two vocabularies");
    table_ = table;
    open_.push_back(added_);
    return true;
  }

  bool close() {
    open_.pop_back();
    table_ = Table::kNone;
    return true;
  }

  JsonDocument& document_;
  JsonDocument::Layout layout_;
  std::vector<Json*> open_;
  Json* added_ = nullptr;
  std::string key_;
  bool in_model_ = false;
  Table table_ = Table::kNone;
  bool has_vocabulary_ = false;
  size_t pieces_ = 0;
  size_t merges_ = 0;
  size_t tree_values_ = 0;
};

}  // namespace

JsonDocument::JsonDocument(const std::filesystem::path& file, Layout layout)
    : tree(std::make_shared<Json>()) {
  DocumentBuilder builder(*this, layout);
  Json::sax_parse(file_bytes(file, kLimitMib), &builder);
  if (!tree->is_object()) throw std::runtime_error("not a JSON object");
}

void visit_if_present(const std::filesystem::path& file, const std::function<void(const JsonField&)>& visit) {
  if (std::filesystem::exists(file)) naming_file(file, [&] { visit(JsonDocument(file).root()); });
}

JsonField::JsonField(const Json* value, std::string path)
    : value_(value == nullptr || value->is_null() ? nullptr : value), path_(std::move(path)) {}

bool JsonField::is_string() const { return present() && value_->is_string(); }

bool JsonField::is_zero() const { return present() && *value_ == 0; }

JsonField JsonField::operator[](std::string_view key) const {
  if (present() && !value_->is_object()) refuse("must be an object");
  const Json* member = present() && value_->contains(key) ? &value_->at(key) : nullptr;
  // A key may come from the file, and every field below it copies the path.
  const std::string shown = key.size() > kPlainKeyBytes ? quote(key) : std::string(key);
  return {member, path_.empty() ? shown : fmt::format("{}.{}", path_, shown)};
}

std::vector<std::string> JsonField::keys() const {
  std::vector<std::string> keys;
  if (!present()) return keys;
  if (!value_->is_object()) refuse("must be an object");
  for (const auto& member : value_->items()) keys.push_back(member.key());
  return keys;
}

std::vector<JsonField> JsonField::items() const {
  std::vector<JsonField> items;
  if (!present()) return items;
  if (!value_->is_array()) refuse("must be a list");
  for (const Json& item : *value_) items.emplace_back(&item, fmt::format("{}[{}]", path_, items.size()));
  return items;
}

const std::string& JsonField::string() const {
  if (!is_string()) refuse("must be a string");
  return value_->get_ref<const std::string&>();
}

const std::string& JsonField::character() const {
  const std::string& text = string();
  if (text.empty() || character_at(text, 0).bytes != text.size()) refuse("must be one character");
  return text;
}

bool JsonField::flag(bool if_absent) const {
  if (!present()) return if_absent;
  if (!value_->is_boolean()) refuse("must be true or false");
  return value_->get<bool>();
}

int32_t JsonField::integer() const {
  if (!present() || !is_id(*value_)) refuse(fmt::format("must be a whole number below {}", kIdLimit));
  return value_->get<int32_t>();
}

void JsonField::refuse(std::string_view complaint) const {
  throw std::runtime_error(fmt::format(
      "{}{} {}", path_, is_string() ? " " + quote(value_->get_ref<const std::string&>()) : "", complaint));
}

}  // namespace shardwise::text
