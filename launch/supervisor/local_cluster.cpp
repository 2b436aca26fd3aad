#include "launch/supervisor/local_cluster.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "launch/supervisor/replica_command.h"
#include "launch/system/topology.h"

namespace shardwise::launch {
namespace {

// A rank that fails says why before it exits, but its exit may reach us before its message does.
constexpr std::chrono::milliseconds kExplanationDelay{250};

int choose_ranks(const Settings& settings, const worker::ModelSummary& model) {
  if (!settings.ranks) return std::min(count_available_numa_nodes(), model.query_heads);
  if (*settings.ranks > model.query_heads) {
    throw std::runtime_error(
        fmt::format("--ranks {} is too many: {} has {} query heads, and each rank needs one", *settings.ranks,
                    settings.model.name, model.query_heads));
  }
  return *settings.ranks;
}

}  // namespace

coordinator::CoordinatorOptions coordinator_options(const Settings& settings, const ModelFiles& files) {
  const worker::ModelSummary& model = files.summary();
  const int32_t max_context = settings.rank.replica.max_context.value_or(model.context_length);
  return {.model = {.name = settings.model.name,
                    .folder = files.folder(),
                    .vocabulary_size = model.vocabulary_size,
                    .context_length = std::min(model.context_length, max_context),
                    .fingerprint = model.fingerprint},
          .client_endpoint = settings.listen,
          .allow_remote = settings.allow_remote,
          .limits = settings.limits};
}

void stop_on_signal(coordinator::Coordinator& coordinator, int signal) {
  if (signal == SIGTERM) {
    coordinator.drain();
  } else {
    coordinator.abort("the coordinator was interrupted");
  }
}

LocalCluster::LocalCluster(const Settings& settings, ModelFiles& files, Audience audience) {
  const int ranks = choose_ranks(settings, files.summary());
  coordinator::CoordinatorOptions options = coordinator_options(settings, files);
  const auto use_folder = [&](const RunFolder& folder) {
    options.worker_endpoint = folder.endpoint("workers");
    if (audience == Audience::kThisProcess) options.client_endpoint = folder.endpoint("clients");
  };
  if (files.needs_download()) {
    // A port in use or a tokenizer that we cannot read should not cost a download.
    const RunFolder trial_folder;
    use_folder(trial_folder);
    const coordinator::Coordinator trial(options);
  }
  files.fetch_weights();

  // Signals and the replica's exit wait for the coordinator to exist.
  const std::lock_guard lock(mutex_);
  shutdown_.emplace([this](int signal) {
    const std::lock_guard lock(mutex_);
    if (coordinator_) stop_on_signal(*coordinator_, signal);
  });
  use_folder(folder_.emplace());
  // The ranks load their weights while the coordinator loads the tokenizer.
  start_replica(settings, files, ranks);
  options.on_replica_ready = [this] {
    const std::lock_guard lock(mutex_);
    ready_time_ = std::chrono::steady_clock::now();
    changed_.notify_all();
  };
  options.on_replica_failed = [this](const std::string& reason) {
    const std::lock_guard lock(mutex_);
    fail(reason);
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

bool LocalCluster::has_stopped() const {
  const std::lock_guard lock(mutex_);
  throw_if_failed();
  return has_stopped_;
}

bool LocalCluster::wait_until_ready() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return ready_time_ || has_stopped_; });
  throw_if_failed();
  return !has_stopped_;
}

void LocalCluster::wait_until_stopped() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return has_stopped_; });
  throw_if_failed();
}

void LocalCluster::start_replica(const Settings& settings, const ModelFiles& files, int ranks) {
  std::vector<std::string> arguments = {files.folder(), "--coordinator=" + folder_->endpoint("workers"),
                                        "--log-level=" + settings.log_level};
  arguments.insert(arguments.end(), settings.worker_arguments.begin(), settings.worker_arguments.end());
  const auto on_output = [this](std::string_view line) {
    if (output_.admit(line)) std::fwrite(line.data(), 1, line.size(), stderr);
  };
  const auto on_exit = [this, ranks](ChildExit ending) {
    on_replica_exit(output_.describe_exit(ending, /*is_mpirun=*/ranks > 1));
  };
  replica_.emplace(replica_command(ranks, arguments, folder_->path()),
                   ChildProcess::Observer{.on_output = on_output, .on_exit = on_exit});
}

void LocalCluster::run_coordinator() {
  std::optional<std::string> failure;
  try {
    coordinator_->run();
  } catch (const std::exception& error) {
    failure = error.what();
  }
  const std::lock_guard lock(mutex_);
  if (!failure_) failure_ = failure;
  has_stopped_ = true;
  changed_.notify_all();
}

void LocalCluster::on_replica_exit(const std::string& description) {
  std::unique_lock lock(mutex_);
  if (!coordinator_) return;
  if (!changed_.wait_for(lock, kExplanationDelay, [&] { return has_stopped_; })) fail(description);
}

void LocalCluster::fail(const std::string& reason) {
  if (failure_) return;
  failure_ = "the replica failed: " + reason;
  coordinator_->abort(*failure_);
}

void LocalCluster::throw_if_failed() const {
  if (failure_) throw std::runtime_error(*failure_);
}

}  // namespace shardwise::launch
