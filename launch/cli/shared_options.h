// The options that shardwise and shardwise-worker have in common. They write to the given settings.
#pragma once

#include <string>

#include "launch/cli/parser.h"
#include "launch/cli/settings.h"

namespace shardwise::launch {

OptionGroup model_options(Settings& settings);
Option log_level_option(Settings& settings);
Option max_context_option(Settings& settings);
Option speculate_option();
Option random_weights_option(Settings& settings);
OptionGroup replica_options(Settings& settings);

// An option of the interface that accepts at most the one value which changes nothing.
Option unsupported_option(const std::string& name, const std::string& value_name,
                          const std::string& accepted = "");
OptionGroup unsupported_replica_options();

// Throws UsageError unless the argument was given.
void require(bool is_given, const std::string& argument);

}  // namespace shardwise::launch
