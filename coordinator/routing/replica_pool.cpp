#include "coordinator/routing/replica_pool.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <random>
#include <utility>

namespace shardwise::coordinator {
namespace {

using wire::ReplicaState;

constexpr int kMessagesPerPoll = 256;  // Then the clients get their turn.
// A prompt's tokens run many to a step, so they weigh less than an output's.
constexpr uint64_t kPromptTokensPerOutput = 512;

uint64_t load_of(const wire::Job& job) {
  return sequence_count(job) * kPromptTokensPerOutput + job.source.size() + job.prompt.size();
}

uint64_t random_instance() {
  std::random_device device;
  return std::uniform_int_distribution<uint64_t>(1, uint64_t{1} << 62)(device);
}

}  // namespace

ReplicaPool::ReplicaPool(const CoordinatorOptions& options, const wire::Wakeup& wakeup)
    : options_(options),
      router_({.endpoint = options.worker_endpoint,
               .allow_remote = options.allow_remote,
               .largest_frame = INT32_MAX},
              wakeup),
      instance_(random_instance()) {}

void ReplicaPool::poll(ReplicaObserver& observer) {
  router_.track_connections();
  for (int count = 0; count < kMessagesPerPoll; ++count) {
    const std::optional<Incoming> incoming = router_.receive();
    if (!incoming) break;
    handle(*incoming, observer);
  }
  for (const ReplicaId id : router_.take_departures()) {
    if (Replica* replica = find_alive(id)) fail(*replica, "its leader's connection closed", observer);
  }
  find_silent(observer);
}

void ReplicaPool::handle(const Incoming& incoming, ReplicaObserver& observer) {
  const ReplicaId id = incoming.sender.connection;
  Replica* replica = find_alive(id);
  wire::LeaderMessage message;
  try {
    message = wire::decode_leader_message(incoming.body.bytes());
  } catch (const std::runtime_error& error) {
    turn_away(id, error.what());
    if (replica != nullptr) fail(*replica, error.what(), observer);
    return;
  }
  if (auto* report = std::get_if<wire::ReplicaReport>(&message))
    return handle_report(id, std::move(*report), observer);
  if (replica == nullptr) return;
  replica->last_heard = Clock::now();
  for (const wire::JobUpdate& update : std::get<wire::JobUpdates>(message).updates)
    observer.job_updated(id, update);
}

void ReplicaPool::handle_report(ReplicaId id, wire::ReplicaReport report, ReplicaObserver& observer) {
  if (failed_instances_.contains(report.instance)) {
    return send(id, wire::Shutdown{"the coordinator has declared this replica dead"});
  }
  Replica* replica = find_alive(id);
  // A leader that is still fetching its model does not know the fingerprint.
  const bool knows_model = report.model_fingerprint != 0 || report.state == ReplicaState::kReady;
  if (knows_model && report.model_fingerprint != options_.model.fingerprint) {
    const std::string reason = fmt::format(
        "the replica has loaded another model than the coordinator's {}: the fingerprints of their "
        "config.json are {:016x} and {:016x}",
        options_.model.name, report.model_fingerprint, options_.model.fingerprint);
    turn_away(id, reason);
    if (replica != nullptr) fail(*replica, reason, observer);
    return;
  }

  if (replica == nullptr) replica = &join(id);
  const bool was_ready = replica->report.state == ReplicaState::kReady;
  replica->report = std::move(report);
  replica->last_heard = Clock::now();
  send(id, wire::CoordinatorHeartbeat{instance_});
  if (!replica->alive()) return fail(*replica, std::string(replica->report.failure), observer);
  if (replica->report.state == ReplicaState::kReady && !was_ready) {
    spdlog::debug("a replica of {} ranks is ready", replica->report.ranks.size());
    observer.replica_ready();
  }
}

// A newcomer takes the place of a failed replica, so that the list stays as long as the cluster is wide.
ReplicaPool::Replica& ReplicaPool::join(ReplicaId id) {
  const auto failed = std::ranges::find(replicas_, false, &Replica::alive);
  if (failed == replicas_.end()) return replicas_.emplace_back(Replica{.id = id});
  return *failed = Replica{.id = id, .restarts = failed->restarts + 1};
}

void ReplicaPool::find_silent(ReplicaObserver& observer) {
  const Clock::time_point now = Clock::now();
  for (Replica& replica : replicas_) {
    const Clock::time_point deadline = after(replica.last_heard, options_.limits.dead_seconds);
    if (!replica.alive() || now < deadline) continue;
    if (now > deadline + wire::kHeartbeatInterval) {
      replica.last_heard = now;  // We overslept: this process was suspended, and the silence proves nothing.
      continue;
    }
    const std::string reason = "it was silent for " + describe_limit(options_.limits, &Limits::dead_seconds);
    send(replica.id, wire::Shutdown{"the coordinator has declared this replica dead: " + reason});
    fail(replica, reason, observer);
  }
}

void ReplicaPool::fail(Replica& replica, const std::string& reason, ReplicaObserver& observer) {
  failed_instances_.insert(replica.report.instance);
  replica = Replica{.id = replica.id, .report = std::move(replica.report), .restarts = replica.restarts};
  replica.report.state = ReplicaState::kFailed;
  replica.report.failure = reason;
  observer.replica_failed(replica.id, reason);
}

void ReplicaPool::turn_away(ReplicaId id, const std::string& reason) {
  spdlog::warn("refused a worker: {}", reason);
  send(id, wire::Shutdown{reason});
}

Clock::time_point ReplicaPool::next_deadline() const {
  Clock::time_point deadline = Clock::time_point::max();
  for (const Replica& replica : replicas_) {
    if (replica.alive())
      deadline = std::min(deadline, after(replica.last_heard, options_.limits.dead_seconds));
  }
  return deadline;
}

wire::Room ReplicaPool::room_of(const Replica& replica) const {
  return {.longest_sequence = std::min(replica.report.longest_sequence, options_.model.context_length),
          .longest_source = options_.model.source_length,
          .blocks = replica.report.load.blocks,
          .block_tokens = replica.report.block_tokens};
}

std::optional<Placement> ReplicaPool::place(const wire::Job& job, int32_t least_room) const {
  const auto cost = [&](const Replica& replica) {
    const int32_t longest = room_of(replica).longest_beside(std::ssize(job.source), std::ssize(job.prompt),
                                                            job.decoding.num_beams);
    return std::pair(std::max(least_room - longest, 0), replica.load);
  };
  const Replica* best = nullptr;
  for (const Replica& replica : replicas_) {
    if (replica.report.state == ReplicaState::kReady && (best == nullptr || cost(replica) < cost(*best)))
      best = &replica;
  }
  if (best == nullptr) return std::nullopt;
  return Placement{best->id, room_of(*best)};
}

ReplicaPool::Replica* ReplicaPool::find_alive(ReplicaId id) {
  const auto replica = std::ranges::find(replicas_, id, &Replica::id);
  return replica != replicas_.end() && replica->alive() ? &*replica : nullptr;
}

void ReplicaPool::submit(ReplicaId id, const wire::Job& job) {
  Replica* replica = find_alive(id);
  ++replica->jobs;
  replica->load += load_of(job);
  replica->submissions.jobs.push_back(job);
}

void ReplicaPool::stop_output(ReplicaId id, wire::StopOutput output) {
  if (Replica* replica = find_alive(id)) replica->stops.push_back(output);
}

void ReplicaPool::cancel(ReplicaId id, const wire::Job& job) {
  if (Replica* replica = find_alive(id)) replica->cancellations.ids.push_back(job.id);
  release(id, job);
}

void ReplicaPool::release(ReplicaId id, const wire::Job& job) {
  if (Replica* replica = find_alive(id)) {
    --replica->jobs;
    replica->load -= load_of(job);
  }
}

void ReplicaPool::flush() {
  for (Replica& replica : replicas_) {
    if (!replica.submissions.jobs.empty()) send(replica.id, std::exchange(replica.submissions, {}));
    for (const wire::StopOutput& stop : std::exchange(replica.stops, {})) send(replica.id, stop);
    if (!replica.cancellations.ids.empty()) send(replica.id, std::exchange(replica.cancellations, {}));
  }
}

void ReplicaPool::shut_down() {
  for (const Replica& replica : replicas_) {
    if (replica.alive()) send(replica.id, wire::Shutdown{});
  }
}

void ReplicaPool::send(ReplicaId id, const wire::CoordinatorMessage& message) {
  router_.send({.connection = id}, wire::encode(message));
}

bool ReplicaPool::any_alive() const { return std::ranges::any_of(replicas_, &Replica::alive); }

ClusterStatus ReplicaPool::status(bool draining) const {
  const std::optional<Placement> roomiest = place({}, options_.model.context_length);
  ClusterStatus status{
      .ready = roomiest && !draining,
      .model = options_.model.name,
      .longest_sequence = roomiest ? roomiest->room.longest_sequence : options_.model.context_length};
  for (const Replica& replica : replicas_) {
    std::string_view state = replica.report.state == ReplicaState::kReady ? "ready" : "loading";
    if (draining) state = "draining";
    if (!replica.alive()) state = "failed";
    status.replicas.push_back({state, replica.jobs, replica.restarts, replica.report});
  }
  return status;
}

}  // namespace shardwise::coordinator
