// Byte counts as people write and read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace shardwise::launch {

// "4096", "512M", "1.5G", "2GiB" or "64kb"; every unit is a power of 1024. Throws std::invalid_argument.
uint64_t parse_size(std::string_view text);

// "523 MiB" or "3.19 GiB"
std::string format_size(uint64_t bytes);

}  // namespace shardwise::launch
