#include "launch/system/logging.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

namespace shardwise::launch {

void start_logging(const std::string& program, const std::string& level) {
  spdlog::set_default_logger(spdlog::stderr_color_mt(program));
  spdlog::set_level(spdlog::level::from_str(level));
  // The time matters in a server's log, and is clutter beside a single answer.
  spdlog::set_pattern(spdlog::should_log(spdlog::level::info) ? "%Y-%m-%d %H:%M:%S.%e %n: %^%l%$: %v"
                                                              : "%n: %^%l%$: %v");
}

}  // namespace shardwise::launch
