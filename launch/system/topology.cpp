#include "launch/system/topology.h"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <filesystem>

namespace shardwise::launch {

// Asks sysfs directly, because loading an hwloc topology takes tens of milliseconds on a large machine.
int count_available_numa_nodes() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 1;

  int nodes = 0;
  std::error_code ignored;
  for (const auto& node : std::filesystem::directory_iterator("/sys/devices/system/node", ignored)) {
    if (!node.path().filename().string().starts_with("node")) continue;
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &allowed) && exists(node.path() / fmt::format("cpu{}", cpu), ignored)) {
        ++nodes;
        break;
      }
    }
  }
  return std::max(nodes, 1);
}

}  // namespace shardwise::launch
