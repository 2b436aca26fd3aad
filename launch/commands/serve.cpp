// `serve`, and `coordinator`, which is the same without a replica of its own.
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "launch/commands/commands.h"
#include "launch/supervisor/local_cluster.h"
#include "launch/system/standard_output.h"

namespace shardwise::launch {
namespace {

void announce(const std::string& listen, const std::string& workers = "") {
  nlohmann::ordered_json line = {{"type", "ready"}, {"listen", listen}, {"http", nullptr}};
  if (!workers.empty()) line["workers"] = workers;
  try {
    write_output(line.dump() + "\n");
  } catch (const OutputClosed&) {
    // The clients do not depend on anyone reading this.
  }
}

}  // namespace

void run_serve(const Settings& settings) {
  LocalCluster cluster(settings, LocalCluster::Audience::kListenEndpoint);
  if (cluster.wait_until_ready()) announce(cluster.endpoint());
  cluster.wait_until_stopped();
}

void run_coordinator(const Settings& settings) {
  const ModelFiles files(settings.model, ModelUse::kText);
  coordinator::CoordinatorOptions options = coordinator_options(settings, files.folder());
  options.worker_endpoint = settings.workers;
  options.on_replica_ready = [] { spdlog::info("a replica is ready"); };
  options.on_replica_failed = [](const std::string& reason) {
    spdlog::error("a replica failed: {}", reason);
  };
  coordinator::Coordinator coordinator(std::move(options));
  const ShutdownHandler shutdown([&](int signal) { stop_on_signal(coordinator, signal); });
  announce(coordinator.client_endpoint(), coordinator.worker_endpoint());
  coordinator.run();
}

}  // namespace shardwise::launch
