// The options of shardwise that the worker does not have. They write to the given settings.
#pragma once

#include <vector>

#include "launch/cli/parser.h"
#include "launch/cli/settings.h"

namespace shardwise::launch {

Option connect_option(Settings& settings);
Option json_option(Settings& settings, const std::string& description);
OptionGroup listener_options(Settings& settings);
OptionGroup limit_options(Settings& settings);
OptionGroup generation_options(Settings& settings);
OptionGroup bench_options(Settings& settings);
OptionGroup plan_options(Settings& settings);
Option ranks_option(Settings& settings);
OptionGroup unsupported_coordinator_options();

// All that shapes a cluster which the command starts itself.
std::vector<OptionGroup> local_cluster_options(Settings& settings);

}  // namespace shardwise::launch
