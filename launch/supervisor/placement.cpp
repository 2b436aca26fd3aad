#include "launch/supervisor/placement.h"

#include <spdlog/spdlog.h>

#include "launch/system/topology.h"
#include "worker/devices/gpu_search.h"
#include "worker/model/inspect.h"
#include "worker/resources/cgroup.h"

namespace shardwise::launch {

worker::Machine this_machine(const worker::ReplicaOptions& options) {
  return {.gpus = worker::find_gpus(options).gpus,
          .host_memory = worker::available_memory(),
          .numa_nodes = count_available_numa_nodes()};
}

int32_t choose_ranks(const Settings& settings, const std::filesystem::path& model,
                     const worker::Machine& machine) {
  if (!settings.ranks) {
    return choose_width(model, settings.rank.replica, machine,
                        settings.prompt ? worker::Workload::kOnePrompt : worker::Workload::kServer);
  }
  if (const int32_t heads = worker::inspect_model(model).query_heads; *settings.ranks > heads) {
    throw std::runtime_error(
        fmt::format("--ranks {} is too many: {} has {} query heads, and each rank needs one", *settings.ranks,
                    settings.model.name, heads));
  }
  return *settings.ranks;
}

int32_t place_replica(const Settings& settings, const std::filesystem::path& model, bool needs_download) {
  if (settings.ranks && !needs_download) return choose_ranks(settings, model, {});
  const worker::Machine machine = this_machine(settings.rank.replica);
  const int32_t ranks = choose_ranks(settings, model, machine);
  if (!settings.ranks && !machine.gpus.empty()) {
    spdlog::info("using {} of {} GPUs; --ranks sets the number", ranks, machine.gpus.size());
  }
  if (needs_download) {
    // Only a warning, because the weights may be narrower than config.json says.
    const std::string shortage = plan_replica(model, settings.rank.replica, machine, ranks).shortage;
    if (!shortage.empty()) spdlog::warn("by its config.json, the model will not fit: {}", shortage);
  }
  return ranks;
}

}  // namespace shardwise::launch
