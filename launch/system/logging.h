// The log of both programs.
#pragma once

#include <string>

namespace shardwise::launch {

// Sends spdlog to stderr. `level` is debug, info, warning, error or off.
void start_logging(const std::string& program, const std::string& level);

}  // namespace shardwise::launch
