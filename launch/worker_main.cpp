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

worker::Workload parse_workload(const std::string& text) {
  if (parse_choice(text, {"server", "batch", "one-prompt"}) == "server") return worker::Workload::kServer;
  return text == "batch" ? worker::Workload::kBatch : worker::Workload::kOnePrompt;
}

Command worker_command(Settings& settings) {
  const Option coordinator{
      "--coordinator", "ENDPOINT", "The --workers endpoint of `shardwise coordinator`",
      [&](const std::string& text) { settings.rank.coordinator = parse_endpoint(text); }};
  const Option workload{
      "--workload", "server|batch|one-prompt", "How the KV cache takes the host's memory (default: server)",
      [&](const std::string& text) { settings.rank.replica.workload = parse_workload(text); }};
  return {.name = kProgram,
          .description = "One rank of a replica. The ranks of one mpirun job share one copy of the model.",
          .examples = "Example:\n  mpirun -np 4 shardwise-worker MODEL --coordinator tcp://127.0.0.1:5556",
          .groups = {model_options(settings),
                     {"Options", {coordinator, log_level_option(settings)}},
                     replica_options(settings),
                     {"Replica", {workload, random_weights_option(settings)}},
                     unsupported_replica_options()},
          .run = [&] { return run_worker(settings); }};
}

}  // namespace
}  // namespace shardwise::launch

int main(int argument_count, char** arguments) {
  shardwise::launch::Settings settings{.log_level = "info"};
  return run_command_line(shardwise::launch::worker_command(settings), argument_count, arguments);
}
