#include "worker/coordinator_link.h"

#include <spdlog/spdlog.h>

#include <cstdlib>
#include <random>
#include <utility>

namespace shardwise::worker {
namespace {

using std::chrono::milliseconds;

// The main thread may be deep in a download, a load or a step, none of which is worth finishing.
constexpr milliseconds kExitGrace{2000};
constexpr milliseconds kFlushLimit{1000};

uint64_t random_instance() {
  std::random_device source;
  return std::uniform_int_distribution<uint64_t>()(source);
}

}  // namespace

CoordinatorLink::CoordinatorLink(const std::string& endpoint, std::chrono::duration<double> orphan_timeout)
    : socket_(ZMQ_DEALER),
      endpoint_(endpoint),
      orphan_timeout_(orphan_timeout),
      instance_(random_instance()) {
  report_.instance = instance_;
  socket_.flush_on_close(kFlushLimit);
  socket_.connect(endpoint);
  thread_ = std::jthread([this] { serve(); });
}

CoordinatorLink::~CoordinatorLink() {
  const std::lock_guard lock(mutex_);
  closing_ = true;
  wakeup_.notify();
}

void CoordinatorLink::announce(wire::ReplicaReport report) {
  report.instance = instance_;
  const std::lock_guard lock(mutex_);
  report_ = std::move(report);
  outbox_.push_back(wire::encode(report_));
  wakeup_.notify();
}

void CoordinatorLink::set_load(const wire::ReplicaLoad& load) {
  const std::lock_guard lock(mutex_);
  report_.load = load;
}

void CoordinatorLink::send(const wire::LeaderMessage& message) {
  std::string frame = wire::encode(message);
  {
    const std::lock_guard lock(mutex_);
    outbox_.push_back(std::move(frame));
  }
  wakeup_.notify();
}

CoordinatorLink::Inbox CoordinatorLink::receive(bool wait) {
  std::unique_lock lock(mutex_);
  if (wait) arrived_.wait(lock, [&] { return !inbox_.messages.empty() || inbox_.exit_status; });
  return {std::exchange(inbox_.messages, {}), inbox_.exit_status};
}

void CoordinatorLink::serve() {
  auto next_heartbeat = Clock::now();
  while (true) {
    wire::wait({&socket_}, &wakeup_,
               std::max(std::chrono::ceil<milliseconds>(next_heartbeat - Clock::now()), {}));
    const std::lock_guard lock(mutex_);
    const auto now = Clock::now();
    if (now >= next_heartbeat) {
      outbox_.push_back(wire::encode(report_));
      next_heartbeat = now + wire::kHeartbeatInterval;
    }
    for (const std::string& frame : std::exchange(outbox_, {})) socket_.send(frame);
    if (closing_) break;
    while (const std::optional<std::string> frame = socket_.receive()) accept(*frame);
    if (now - last_heard_ > orphan_timeout_) {
      end_replica(1, fmt::format("no answer from the coordinator at {} for {:g} s (--orphan-timeout)",
                                 endpoint_, orphan_timeout_.count()));
    }
    // mpirun then ends the other ranks.
    if (now >= forced_exit_) std::_Exit(*inbox_.exit_status);
  }
  if (inbox_.exit_status) socket_.flush_on_close({});
}

void CoordinatorLink::accept(std::string_view frame) {
  last_heard_ = Clock::now();
  try {
    wire::CoordinatorMessage message = wire::decode_coordinator_message(frame);
    if (const auto* shutdown = std::get_if<wire::Shutdown>(&message)) {
      const bool refused = !shutdown->refusal.empty();
      return end_replica(refused ? 1 : 0, refused ? "refused by the coordinator: " + shutdown->refusal : "");
    }
    inbox_.messages.push_back(std::move(message));
    arrived_.notify_one();
  } catch (const std::runtime_error& error) {
    end_replica(
        1, fmt::format("{} is not a coordinator's endpoint for these workers: {}", endpoint_, error.what()));
  }
}

void CoordinatorLink::end_replica(int exit_status, const std::string& reason) {
  if (inbox_.exit_status) return;
  if (!reason.empty()) spdlog::error("{}", reason);
  inbox_.exit_status = exit_status;
  forced_exit_ = Clock::now() + kExitGrace;
  arrived_.notify_one();
}

}  // namespace shardwise::worker
