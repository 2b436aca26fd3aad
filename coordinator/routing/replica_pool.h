// The replicas that have joined: their health, their load, and the messages to and from their leaders.
#pragma once

#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "comm/wire/messages.h"
#include "coordinator/api/replies.h"
#include "coordinator/coordinator.h"
#include "coordinator/server/router.h"

namespace shardwise::coordinator {

// A replica is known by its leader's connection. Messages may be lost with a connection, so it ends with it.
using ReplicaId = ConnectionId;

class ReplicaObserver {
 public:
  virtual ~ReplicaObserver() = default;
  virtual void replica_ready() = 0;
  // Its jobs are gone, and need neither cancel() nor release().
  virtual void replica_failed(ReplicaId replica, const std::string& reason) = 0;
  virtual void job_updated(ReplicaId replica, const wire::JobUpdate& update) = 0;
};

struct Placement {
  ReplicaId replica = 0;
  wire::Room room;
};

class ReplicaPool {
 public:
  // `options` and `wakeup` must outlive this object.
  ReplicaPool(const CoordinatorOptions& options, const wire::Wakeup& wakeup);

  [[nodiscard]] const Router& router() const { return router_; }
  // Random, so that no job of an earlier coordinator is taken for one of ours.
  [[nodiscard]] uint64_t instance() const { return instance_; }

  // Reads what the leaders have sent, and finds those that have died.
  void poll(ReplicaObserver& observer);
  [[nodiscard]] Clock::time_point next_deadline() const;

  // The ready replica with the least load among those with this much room for the job; failing that, the one
  // with the most room. Nothing if none is ready.
  [[nodiscard]] std::optional<Placement> place(const wire::Job& job, int32_t least_room) const;

  // Each submitted job is later cancelled or, if its replica has ended it, released.
  void submit(ReplicaId id, const wire::Job& job);
  void stop_output(ReplicaId id, wire::StopOutput output);
  void cancel(ReplicaId id, const wire::Job& job);
  void release(ReplicaId id, const wire::Job& job);
  // Sends what those have gathered, so that jobs which arrived together wake a leader once.
  void flush();
  void shut_down();

  [[nodiscard]] bool any_alive() const;
  [[nodiscard]] ClusterStatus status(bool draining) const;

 private:
  struct Replica {
    ReplicaId id = 0;
    wire::ReplicaReport report;
    Clock::time_point last_heard;
    int32_t restarts = 0;
    size_t jobs = 0;
    uint64_t load = 0;
    wire::SubmitJobs submissions;
    std::vector<wire::StopOutput> stops;
    wire::CancelJobs cancellations;

    [[nodiscard]] bool alive() const { return report.state != wire::ReplicaState::kFailed; }
  };

  [[nodiscard]] wire::Room room_of(const Replica& replica) const;
  Replica* find_alive(ReplicaId id);
  Replica& join(ReplicaId id);
  void handle(const Incoming& incoming, ReplicaObserver& observer);
  void handle_report(ReplicaId id, wire::ReplicaReport report, ReplicaObserver& observer);
  void find_silent(ReplicaObserver& observer);
  void fail(Replica& replica, const std::string& reason, ReplicaObserver& observer);
  void turn_away(ReplicaId id, const std::string& reason);
  void send(ReplicaId id, const wire::CoordinatorMessage& message);

  const CoordinatorOptions& options_;
  Router router_;
  uint64_t instance_;
  std::vector<Replica> replicas_;
  std::unordered_set<uint64_t> failed_instances_;
};

}  // namespace shardwise::coordinator
