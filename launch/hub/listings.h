// The JSON files that name other files of a model.
#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace shardwise::launch {

// The files that an index of weights names. Throws on a malformed index, or a name that leaves its folder.
std::set<std::string> read_shard_names(const std::filesystem::path& index);

// Whether huggingface_hub has saved this list of a commit's files, and `file` is not among them.
bool tree_listing_lacks(const std::filesystem::path& listing, const std::string& file);

}  // namespace shardwise::launch
