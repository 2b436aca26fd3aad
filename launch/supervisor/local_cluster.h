// A coordinator on a thread of this process, and the one replica that it supervises.
#pragma once

#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "coordinator/coordinator.h"
#include "launch/cli/settings.h"
#include "launch/hub/model_files.h"
#include "launch/supervisor/child_process.h"
#include "launch/supervisor/replica_output.h"
#include "launch/supervisor/run_folder.h"
#include "launch/system/signals.h"

namespace shardwise::launch {

// Without the worker endpoint and the callbacks.
coordinator::CoordinatorOptions coordinator_options(const Settings& settings,
                                                    const std::filesystem::path& folder);

// SIGTERM drains, and Ctrl-C aborts.
void stop_on_signal(coordinator::Coordinator& coordinator, int signal);

// Make and destroy it on the main thread, whose life the ranks are tied to.
class LocalCluster {
 public:
  enum class Audience : uint8_t { kThisProcess, kListenEndpoint };

  // Downloads the weights if need be, and returns while the replica is still loading them. What can be
  // refused, `planned_request` included, is refused before the download.
  LocalCluster(const Settings& settings, Audience audience, const std::string& planned_request = "");
  ~LocalCluster();

  [[nodiscard]] std::string endpoint() const { return coordinator_->client_endpoint(); }
  [[nodiscard]] std::optional<std::chrono::steady_clock::time_point> ready_time() const;

  // These throw, with the cause, once the replica has failed.
  [[nodiscard]] bool has_stopped();
  bool wait_until_ready();  // False if a signal stops the cluster first.
  void wait_until_stopped();

 private:
  void start_replica(const Settings& settings, const std::filesystem::path& model, int ranks);
  void run_coordinator();
  void on_replica_exit(ChildExit ending);
  void throw_if_failed(std::unique_lock<std::mutex>& lock);

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<std::chrono::steady_clock::time_point> ready_time_;
  bool has_stopped_ = false;
  bool replica_has_failed_ = false;
  std::string reported_failure_;
  std::optional<ChildExit> replica_exit_;
  std::optional<ReplicaOutput> output_;
  std::exception_ptr coordinator_failure_;

  // Destroyed from the last to the first: each may be used by the threads of those after it.
  std::optional<RunFolder> folder_;
  std::optional<coordinator::Coordinator> coordinator_;
  std::optional<ChildProcess> replica_;
  std::optional<ShutdownHandler> shutdown_;
  std::thread coordinator_thread_;
};

}  // namespace shardwise::launch
