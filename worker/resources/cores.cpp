#include "worker/resources/cores.h"

#include <fmt/format.h>
#include <hwloc.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <memory>

#include "worker/resources/cgroup.h"

namespace shardwise::worker {
namespace {

using Topology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;
using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

Bitmap make_bitmap() { return {hwloc_bitmap_alloc(), hwloc_bitmap_free}; }

Topology load_topology() {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) throw std::bad_alloc();
  Topology owner(topology, hwloc_topology_destroy);
  if (hwloc_topology_load(topology) != 0)
    throw std::runtime_error("hwloc cannot read this machine's topology");
  return owner;
}

// The rest of the first record of /proc/PID/FILE that starts with `prefix`.
std::optional<std::string> process_record(pid_t pid, std::string_view file, char separator,
                                          std::string_view prefix) {
  std::ifstream stream(fmt::format("/proc/{}/{}", pid, file));
  for (std::string record; std::getline(stream, record, separator);) {
    if (record.starts_with(prefix)) return record.substr(prefix.size());
  }
  return std::nullopt;
}

// mpirun or its daemon. Wrapper scripts may stand between, and they carry the rank's variables.
pid_t find_launcher() {
  pid_t pid = getppid();
  while (process_record(pid, "environ", '\0', "OMPI_COMM_WORLD_RANK=")) {
    pid = std::stoi(process_record(pid, "status", '\n', "PPid:").value_or("0"));
  }
  return pid;
}

// Open MPI hands its options on to the ranks as variables.
bool user_chose_binding() {
  const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
  return std::ranges::any_of(std::array{"OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_hwloc_base_cpu_list",
                                        "OMPI_MCA_hwloc_base_cpu_set", "OMPI_MCA_orte_rankfile",
                                        "PRTE_MCA_hwloc_default_binding_policy"},
                             is_set);
}

// This rank's index among those that give the same label, and how many they are.
std::pair<int32_t, int32_t> place_among_alike(collectives::Group& group, const std::string& label) {
  const std::vector<std::string> labels = group.all_gather(label);
  return {std::count(labels.begin(), labels.begin() + group.rank(), label),
          std::ranges::count(labels, label)};
}

}  // namespace

std::string host_name() {
  char name[HOST_NAME_MAX + 1] = {};
  gethostname(name, HOST_NAME_MAX);
  return name;
}

void undo_default_binding() {
  if (std::getenv("OMPI_COMM_WORLD_RANK") == nullptr || user_chose_binding()) return;
  cpu_set_t cpus;
  if (sched_getaffinity(find_launcher(), sizeof cpus, &cpus) == 0) sched_setaffinity(0, sizeof cpus, &cpus);
}

int32_t claim_cores(collectives::Group& group) {
  const Topology owner = load_topology();
  hwloc_topology_t topology = owner.get();
  const Bitmap allowed = make_bitmap();
  hwloc_get_cpubind(topology, allowed.get(), HWLOC_CPUBIND_THREAD);

  std::vector<hwloc_obj_t> cores;
  const int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
  for (hwloc_obj_t core = nullptr; (core = hwloc_get_next_obj_by_depth(topology, depth, core)) != nullptr;) {
    if (hwloc_bitmap_intersects(core->cpuset, allowed.get()) != 0) cores.push_back(core);
  }

  std::string cpus = host_name();
  for (hwloc_obj_t core : cores) cpus += fmt::format(" {}", hwloc_bitmap_first(core->cpuset));
  const auto [index, sharers] = place_among_alike(group, cpus);
  const int32_t ranks_on_host = place_among_alike(group, host_name()).second;
  const kernels::Range share = kernels::Range{0, static_cast<int32_t>(cores.size())}.part(index, sharers);
  if (share.size() == 0) return 1;

  // Whole nodes and not single cores, so that clusters on one machine do not pile onto the same ones.
  const Bitmap nodes = make_bitmap();
  const Bitmap near = make_bitmap();
  for (int32_t core = share.begin; core < share.end; ++core)
    hwloc_bitmap_or(nodes.get(), nodes.get(), cores[core]->nodeset);
  hwloc_cpuset_from_nodeset(topology, near.get(), nodes.get());
  hwloc_bitmap_and(near.get(), near.get(), allowed.get());
  hwloc_set_cpubind(topology, near.get(), HWLOC_CPUBIND_THREAD);

  // Equal for all, because a step is as slow as its slowest rank.
  const int32_t even_share = std::max(static_cast<int32_t>(cores.size()) / sharers, 1);
  const std::optional<double> quota = cpu_quota();
  return quota ? std::clamp(static_cast<int32_t>(std::lround(*quota / ranks_on_host)), 1, even_share)
               : even_share;
}

}  // namespace shardwise::worker
