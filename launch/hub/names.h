// Checks on names from the user or the hub, made before they become parts of paths.
#pragma once

#include <string_view>

namespace shardwise::launch {

// "gpt2" or "openai-community/gpt2"
bool is_repository_name(std::string_view name);

// A file name or a revision, which stays inside the folder that it is joined to.
bool is_contained_path(std::string_view path);

bool is_etag(std::string_view etag);
bool is_sha1(std::string_view text);  // As commits are.
bool is_sha256(std::string_view text);

}  // namespace shardwise::launch
