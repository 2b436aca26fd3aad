// shardwise-worker: one rank of a replica.
#include "launch/cli/parser.h"
#include "launch/cli/settings.h"
#include "launch/cli/shared_options.h"
#include "launch/cli/values.h"
#include "launch/hub/model_config.h"
#include "launch/system/logging.h"
#include "worker/rank.h"

namespace shardwise::launch {
namespace {

constexpr const char* kProgram = "shardwise-worker";

int run_worker(Settings& settings) {
  require(!settings.model.name.empty(), "MODEL");
  require(!settings.rank.coordinator.empty(), "--coordinator");
  start_logging(kProgram, settings.log_level);
  settings.rank.find_model_folder = [&] {
    if (settings.rank.replica.random_weights) return find_config(settings.model);
    ModelFiles files(settings.model, ModelUse::kRun);
    files.fetch_weights();
    return files.folder();
  };
  return worker::run_rank(settings.rank);
}

Command worker_command(Settings& settings) {
  const Option coordinator{
      "--coordinator", "ENDPOINT", "The --workers endpoint of `shardwise coordinator`",
      [&](const std::string& text) { settings.rank.coordinator = parse_endpoint(text); }};
  const Option lazy_cache{"--lazy-kv-memory", "", "Start sooner, and take the KV cache's memory on first use",
                          [&](const std::string&) { settings.rank.replica.commit_kv_memory = false; }};
  return {.name = kProgram,
          .description = "One rank of a replica. The ranks of one mpirun job share one copy of the model.",
          .examples = "Example:\n  mpirun -np 4 shardwise-worker MODEL --coordinator tcp://127.0.0.1:5556",
          .groups = {model_options(settings),
                     {"Options", {coordinator, log_level_option(settings)}},
                     replica_options(settings),
                     {"Replica", {lazy_cache, random_weights_option(settings)}},
                     unsupported_replica_options()},
          .run = [&] { return run_worker(settings); }};
}

}  // namespace
}  // namespace shardwise::launch

int main(int argument_count, char** arguments) {
  shardwise::launch::Settings settings{.log_level = "info"};
  return run_command_line(shardwise::launch::worker_command(settings), argument_count, arguments);
}
