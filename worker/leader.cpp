#include "worker/leader.h"

#include <spdlog/spdlog.h>

namespace shardwise::worker {
namespace {

using Clock = std::chrono::steady_clock;

// Each message wakes the coordinator, which may take a core from a compute thread.
constexpr std::chrono::milliseconds kUpdateInterval{10};

class Leader {
 public:
  Leader(const LoadedModel& model, Executor& executor, CoordinatorLink& link)
      : model_(model), executor_(executor), link_(link), engine_(std::in_place, model.limits, executor) {}

  int run() {
    announce_ready();
    while (true) {
      CoordinatorLink::Inbox inbox = link_.receive(/*wait=*/engine_->idle());
      if (inbox.exit_status) return *inbox.exit_status;
      for (wire::CoordinatorMessage& message : inbox.messages) std::visit(*this, message);
      if (!engine_->idle() && !engine_->has_urgent_update()) engine_->step();
      report();
    }
  }

  // A restarted coordinator knows nothing of the old one's jobs, and numbers its own from the start.
  void operator()(const wire::CoordinatorHeartbeat& heartbeat) {
    if (coordinator_ && *coordinator_ != heartbeat.instance) engine_.emplace(model_.limits, executor_);
    coordinator_ = heartbeat.instance;
  }
  void operator()(wire::SubmitJobs& message) {
    for (wire::Job& job : message.jobs) engine_->submit(std::move(job));
  }
  void operator()(const wire::CancelJobs& message) {
    for (const wire::JobId id : message.ids) engine_->cancel(id);
  }
  void operator()(const wire::StopOutput& message) { engine_->stop_output(message.id, message.index); }
  void operator()(const wire::Shutdown& /*handled_by_the_link*/) {}

 private:
  void announce_ready() {
    if (engine_->longest_sequence() < model_.limits.context_length) {
      spdlog::warn(
          "the KV cache holds {} tokens, so that is the longest request, not the model's {} (--kv-memory)",
          engine_->longest_sequence(), model_.limits.context_length);
    }
    link_.announce({.model_fingerprint = model_.fingerprint,
                    .state = wire::ReplicaState::kReady,
                    .precision = std::string(name_of(model_.precision)),
                    .longest_sequence = engine_->longest_sequence(),
                    .block_tokens = kernels::kBlockTokens,
                    .ranks = model_.ranks,
                    .load = engine_->load()});
  }

  void report() {
    link_.set_load(engine_->load());
    const auto now = Clock::now();
    if (now < next_update_ && !engine_->has_urgent_update() && !engine_->idle()) return;
    next_update_ = now + kUpdateInterval;
    std::vector<wire::JobUpdate> updates = engine_->take_updates();
    if (!updates.empty()) link_.send(wire::JobUpdates{std::move(updates)});
  }

  const LoadedModel& model_;
  Executor& executor_;
  CoordinatorLink& link_;
  std::optional<Engine> engine_;
  std::optional<uint64_t> coordinator_;
  Clock::time_point next_update_;
};

}  // namespace

int lead(const LoadedModel& model, Executor& executor, CoordinatorLink& link) {
  return Leader(model, executor, link).run();
}

}  // namespace shardwise::worker
