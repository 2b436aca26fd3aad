// A `status` reply in words.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace shardwise::launch {

// One line: its ranks, threads, precision, memory and longest sequence.
std::string summarise_replica(const nlohmann::json& replica);

// A line for each replica and each rank.
std::string describe_cluster(const nlohmann::json& status);

// Null if there is none.
nlohmann::json first_loaded_replica(const nlohmann::json& status);

}  // namespace shardwise::launch
