#include "launch/supervisor/replica_command.h"

#include <fmt/format.h>

#include <cstdlib>

namespace shardwise::launch {
namespace {

namespace fs = std::filesystem;
using Environment = std::map<std::string, std::string>;

fs::path installed_file(const char* name) {
  fs::path path = fs::read_symlink("/proc/self/exe").replace_filename(name);
  if (!fs::exists(path)) {
    throw std::runtime_error(fmt::format("{} is missing; it belongs beside shardwise", path.string()));
  }
  return path;
}

// Each version of Open MPI ignores the other's names.
Environment mpi_defaults(const std::string& run_folder) {
  return {
      // Shared memory alone: probing for networks is most of a default start, and opens listeners.
      {"OMPI_MCA_pml", "ob1"},
      {"OMPI_MCA_btl", "self,vader"},
      {"OMPI_MCA_osc", "sm"},
      // Some builds of Open MPI 5 would serve their ranks on the first network interface.
      {"PMIX_MCA_ptl_base_if_include", "lo"},
      // hwloc's plug-ins look for displays and PCI devices.
      {"HWLOC_PLUGINS_PATH", ""},
      // There may be more ranks than cores.
      {"OMPI_MCA_mpi_yield_when_idle", "1"},
      // When a rank dies, the others have nothing to save.
      {"OMPI_MCA_odls_base_sigkill_timeout", "0"},
      {"OMPI_MCA_orte_tmpdir_base", run_folder},
      {"PRTE_MCA_prte_tmpdir_base", run_folder},
      {"OMPI_MCA_btl_vader_backing_directory", run_folder},
      {"OMPI_MCA_osc_sm_backing_directory", run_folder},
  };
}

// Loads loopback_only.cpp into mpirun, and not into the ranks.
void confine_to_loopback(ChildCommand& mpirun, const fs::path& run_folder) {
  // LD_PRELOAD cannot hold a path with a space, and the run folder has none.
  const fs::path library = run_folder / SHARDWISE_LOOPBACK_LIBRARY;
  fs::create_symlink(installed_file(SHARDWISE_LOOPBACK_LIBRARY), library);
  const char* const variable = std::getenv("LD_PRELOAD");
  const std::string preloaded = variable != nullptr ? variable : "";
  mpirun.environment["LD_PRELOAD"] = preloaded + " " + library.string();
  mpirun.arguments.insert(mpirun.arguments.end(), {"-x", "LD_PRELOAD=" + preloaded + " "});
}

}  // namespace

ChildCommand replica_command(int ranks, const std::vector<std::string>& worker_arguments,
                             const fs::path& run_folder) {
  ChildCommand command{.environment = mpi_defaults(run_folder)};
  std::erase_if(command.environment,
                [](const auto& setting) { return std::getenv(setting.first.c_str()) != nullptr; });
  if (ranks > 1) {
    command.arguments = {"mpirun", "-np", std::to_string(ranks), "--oversubscribe", "--bind-to", "none"};
    // Inside a Slurm job, mpirun would otherwise spread the ranks over the job's hosts.
    command.arguments.insert(command.arguments.end(), {"--host", fmt::format("localhost:{}", ranks)});
    if (geteuid() == 0) command.arguments.emplace_back("--allow-run-as-root");
    confine_to_loopback(command, run_folder);
  }
  command.arguments.push_back(installed_file("shardwise-worker"));
  command.arguments.insert(command.arguments.end(), worker_arguments.begin(), worker_arguments.end());
  return command;
}

}  // namespace shardwise::launch
