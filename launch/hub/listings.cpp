#include "launch/hub/listings.h"

#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "launch/hub/names.h"

namespace shardwise::launch {
namespace {

using nlohmann::json;

// Null unless the file is JSON with an object under `key`.
json read_table(const std::filesystem::path& path, const char* key) {
  json document = json::parse(std::ifstream(path), nullptr, /*allow_exceptions=*/false);
  return document.contains(key) && document[key].is_object() ? std::move(document[key]) : json();
}

}  // namespace

std::set<std::string> read_shard_names(const std::filesystem::path& index) {
  const json weight_map = read_table(index, "weight_map");
  if (weight_map.empty()) throw std::runtime_error(fmt::format("{} has no valid weight_map", index.string()));
  std::set<std::string> names;
  for (const json& name : weight_map) {
    if (!name.is_string() || !is_contained_path(name.get_ref<const std::string&>())) {
      throw std::runtime_error(
          fmt::format("{} names a shard that is not a file inside the model's folder", index.string()));
    }
    names.insert(name.get<std::string>());
  }
  return names;
}

bool tree_listing_lacks(const std::filesystem::path& listing, const std::string& file) {
  const json files = read_table(listing, "files");
  return !files.empty() && !files.contains(file);
}

}  // namespace shardwise::launch
