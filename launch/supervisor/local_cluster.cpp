#include "launch/supervisor/local_cluster.h"

#include <fmt/format.h>

#include <csignal>
#include <cstdio>

#include "coordinator/api/request.h"
#include "launch/hub/model_config.h"
#include "launch/supervisor/placement.h"
#include "launch/supervisor/replica_command.h"

namespace shardwise::launch {
namespace {

// A replica's exit and the coordinator's word of it come within this of each other, in either order.
constexpr std::chrono::seconds kExitDelay{1};

void check_request(const coordinator::CoordinatorOptions& options, const std::string& request) {
  const auto parsed = coordinator::RequestParser(options.model, options.limits).parse(request);
  if (const auto* error = std::get_if<coordinator::RequestError>(&parsed)) throw *error;
}

}  // namespace

coordinator::CoordinatorOptions coordinator_options(const Settings& settings,
                                                    const std::filesystem::path& folder) {
  const worker::ModelSummary model = worker::inspect_model(folder, settings.rank.replica.max_context);
  return {.model = {.name = settings.model.name,
                    .folder = folder,
                    .vocabulary_size = model.vocabulary_size,
                    .context_length = model.context_length,
                    .fingerprint = model.fingerprint,
                    .source_length = model.source_length},
          .client_endpoint = settings.listen,
          .allow_remote = settings.allow_remote,
          .limits = settings.limits,
          .load_tokenizer = !settings.rank.replica.random_weights};
}

void stop_on_signal(coordinator::Coordinator& coordinator, int signal) {
  if (signal == SIGTERM) {
    coordinator.drain();
  } else {
    coordinator.abort("the coordinator was interrupted");
  }
}

LocalCluster::LocalCluster(const Settings& settings, Audience audience, const std::string& planned_request) {
  std::optional<ModelFiles> files;
  if (!settings.rank.replica.random_weights) files.emplace(settings.model, ModelUse::kRun);
  const std::filesystem::path model = files ? files->folder() : find_config(settings.model);
  const bool needs_download = files && files->needs_download();
  const int ranks = place_replica(settings, model, needs_download);
  coordinator::CoordinatorOptions options = coordinator_options(settings, model);
  const auto use_folder = [&](const RunFolder& folder) {
    options.worker_endpoint = folder.endpoint("workers");
    if (audience == Audience::kThisProcess) options.client_endpoint = folder.endpoint("clients");
  };
  if (needs_download) {
    // A port in use or a tokenizer that we cannot read should not cost a download.
    const RunFolder trial_folder;
    use_folder(trial_folder);
    const coordinator::Coordinator trial(options);
    if (!planned_request.empty()) check_request(options, planned_request);
  }
  if (files) files->fetch_weights();

  // Signals and the replica's exit wait for the coordinator to exist.
  const std::lock_guard lock(mutex_);
  shutdown_.emplace([this](int signal) {
    const std::lock_guard lock(mutex_);
    if (coordinator_) stop_on_signal(*coordinator_, signal);
  });
  use_folder(folder_.emplace());
  if (!files) {
    // The coordinator reads a folder, and the file may have any name.
    options.model.folder = folder_->path();
    create_symlink(model, folder_->path() / "config.json");
  }
  // The ranks load their weights while the coordinator loads the tokenizer.
  start_replica(settings, model, ranks);
  options.on_replica_ready = [this] {
    const std::lock_guard lock(mutex_);
    ready_time_ = std::chrono::steady_clock::now();
    changed_.notify_all();
  };
  options.on_replica_failed = [this](const std::string& reason) {
    const std::lock_guard lock(mutex_);
    replica_has_failed_ = true;
    reported_failure_ = reason;
    coordinator_->abort("the replica failed: " + reason);
  };
  coordinator_.emplace(std::move(options));
  coordinator_thread_ = std::thread(&LocalCluster::run_coordinator, this);
}

LocalCluster::~LocalCluster() {
  coordinator_->abort("the coordinator is shutting down");
  coordinator_thread_.join();
}

std::optional<std::chrono::steady_clock::time_point> LocalCluster::ready_time() const {
  const std::lock_guard lock(mutex_);
  return ready_time_;
}

bool LocalCluster::has_stopped() {
  std::unique_lock lock(mutex_);
  if (has_stopped_) throw_if_failed(lock);
  return has_stopped_;
}

bool LocalCluster::wait_until_ready() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return ready_time_ || has_stopped_; });
  throw_if_failed(lock);
  return !has_stopped_;
}

void LocalCluster::wait_until_stopped() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return has_stopped_; });
  throw_if_failed(lock);
}

void LocalCluster::start_replica(const Settings& settings, const std::filesystem::path& model, int ranks) {
  // A rank's error explains a failure, whatever the log shows.
  const std::string log_level = settings.log_level == "off" ? "error" : settings.log_level;
  std::vector<std::string> arguments = {model, "--coordinator=" + folder_->endpoint("workers"),
                                        "--log-level=" + log_level};
  arguments.insert(arguments.end(), settings.worker_arguments.begin(), settings.worker_arguments.end());
  if (settings.prompt) arguments.emplace_back("--workload=one-prompt");
  if (settings.batch.input) arguments.emplace_back("--workload=batch");

  output_.emplace(/*is_mpirun=*/ranks > 1, /*shows_errors=*/log_level == "info" || log_level == "debug");
  const auto on_output = [this](std::string_view line) {
    std::unique_lock lock(mutex_);
    if (!output_->admit(line)) return;
    lock.unlock();
    std::fwrite(line.data(), 1, line.size(), stderr);
  };
  replica_.emplace(replica_command(ranks, arguments, folder_->path()),
                   ChildProcess::Observer{on_output, [this](ChildExit ending) { on_replica_exit(ending); }});
}

void LocalCluster::run_coordinator() {
  std::exception_ptr failure;
  try {
    coordinator_->run();
  } catch (...) {
    failure = std::current_exception();
  }
  const std::lock_guard lock(mutex_);
  coordinator_failure_ = failure;
  has_stopped_ = true;
  changed_.notify_all();
}

void LocalCluster::on_replica_exit(ChildExit ending) {
  std::unique_lock lock(mutex_);
  replica_exit_ = ending;
  changed_.notify_all();
  if (!coordinator_) return;
  // A clean exit follows the coordinator's order to shut down.
  if (ending.status == 0 && ending.signal == 0)
    changed_.wait_for(lock, kExitDelay, [&] { return has_stopped_; });
  if (has_stopped_) return;
  replica_has_failed_ = true;
  coordinator_->abort("the replica failed: " + output_->explain_failure(reported_failure_, ending));
}

void LocalCluster::throw_if_failed(std::unique_lock<std::mutex>& lock) {
  if (coordinator_failure_) std::rethrow_exception(coordinator_failure_);
  if (!replica_has_failed_) return;
  changed_.wait_for(lock, kExitDelay, [&] { return replica_exit_.has_value(); });
  throw std::runtime_error("the replica failed: " +
                           output_->explain_failure(reported_failure_, replica_exit_));
}

}  // namespace shardwise::launch
