#include "launch/commands/status_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "launch/system/sizes.h"

namespace shardwise::launch {
namespace {

using nlohmann::json;

std::string counted(size_t count, const char* noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string describe_compute(const json& rank) {
  return fmt::format("{} on {} ({})", counted(rank.at("threads"), "thread"),
                     rank.at("device").get<std::string>(), rank.at("kernels").get<std::string>());
}

std::string describe_devices(const json& ranks) {
  if (ranks.at(0).at("device") == "cpu") return "of " + describe_compute(ranks.at(0));
  std::vector<std::string> devices;
  for (const json& rank : ranks) devices.push_back(rank.at("device"));
  return fmt::format("on {} ({})", fmt::join(devices, ", "), ranks.at(0).at("kernels").get<std::string>());
}

std::string describe_memory(const json& rank) {
  return fmt::format("{} of weights and {} of KV cache", format_size(rank.at("weight_bytes")),
                     format_size(rank.at("kv_bytes")));
}

}  // namespace

std::string summarise_replica(const json& replica) {
  const json& ranks = replica.at("ranks");
  return fmt::format("{} {}, {}; {}{}; up to {} tokens", counted(ranks.size(), "rank"),
                     describe_devices(ranks), replica.at("precision").get<std::string>(),
                     describe_memory(ranks.at(0)), ranks.size() > 1 ? " on rank 0" : "",
                     replica.at("longest_sequence").get<int>());
}

std::string describe_cluster(const json& status) {
  std::string text =
      fmt::format("{}: {}, {}, {} waiting\n", status.at("model").get<std::string>(),
                  status.at("ready") == true ? "ready" : "not ready",
                  counted(status.at("replicas").size(), "replica"), counted(status.at("waiting"), "request"));
  int replica_index = 0;
  for (const json& replica : status.at("replicas")) {
    text += fmt::format("replica {}: {}, {} running, {} of {} KV blocks in use\n", replica_index++,
                        replica.at("state").get<std::string>(), counted(replica.at("running"), "request"),
                        replica.at("blocks_in_use").get<int>(), replica.at("blocks").get<int>());
    if (replica.contains("failure")) text += "  " + replica.at("failure").get<std::string>() + "\n";
    int rank_index = 0;
    for (const json& rank : replica.at("ranks")) {
      text += fmt::format("  rank {}: {} pid {}, {}, {}\n", rank_index++, rank.at("host").get<std::string>(),
                          rank.at("pid").get<int>(), describe_compute(rank), describe_memory(rank));
    }
  }
  return text;
}

json first_loaded_replica(const json& status) {
  for (const json& replica : status.at("replicas")) {
    if (replica.at("state") != "failed" && !replica.at("ranks").empty()) return replica;
  }
  return nullptr;
}

}  // namespace shardwise::launch
