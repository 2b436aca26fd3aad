// The request that the flags of `generate` stand for.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "launch/cli/parser.h"
#include "launch/cli/settings.h"

namespace shardwise::launch {

// "--max-new-tokens" for "max_new_tokens"
std::string flag_of(std::string_view field);

// --input, --output and --resume. Their table must follow that of PROMPT.
OptionGroup batch_options(Settings& settings);

// Throws UsageError on a value of the wrong form.
nlohmann::json build_request(const std::string& prompt, const std::vector<GenerationFlag>& flags);

// Throws UsageError if the coordinator would refuse the request's decoding rules, whatever the model.
void check_without_model(const nlohmann::json& request, const Settings& settings);

}  // namespace shardwise::launch
