#pragma once

#include <filesystem>
#include <string>

namespace shardwise::text {

// The whole file. Throws std::runtime_error if it is missing, unreadable or over the limit.
std::string file_bytes(const std::filesystem::path& file, size_t limit_mib);

}  // namespace shardwise::text
