// The leader's connection to the coordinator.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "comm/wire/messages.h"
#include "comm/wire/socket.h"

namespace shardwise::worker {

// A thread of its own owns the socket, so that heartbeats go on through a long load or a long step. It is
// also the watchdog: once the replica should end, it ends the process unless the main thread does so soon.
class CoordinatorLink {
 public:
  struct Inbox {
    std::vector<wire::CoordinatorMessage> messages;
    std::optional<int> exit_status;  // Set once the coordinator has dismissed the replica, or is lost.
  };

  CoordinatorLink(const std::string& endpoint, std::chrono::duration<double> orphan_timeout);
  // Sends what is still queued.
  ~CoordinatorLink();

  // Sends the report now, and again as each heartbeat.
  void announce(wire::ReplicaReport report);
  // For the next heartbeat.
  void set_load(const wire::ReplicaLoad& load);
  void send(const wire::LeaderMessage& message);

  // Takes what has arrived. With `wait`, sleeps until there is something.
  Inbox receive(bool wait);

 private:
  using Clock = std::chrono::steady_clock;

  void serve();
  void accept(std::string_view frame);
  void end_replica(int exit_status, const std::string& reason);

  wire::Socket socket_;
  wire::Wakeup wakeup_;
  const std::string endpoint_;
  const std::chrono::duration<double> orphan_timeout_;
  const uint64_t instance_;

  std::mutex mutex_;  // Guards all below but the thread.
  std::condition_variable arrived_;
  wire::ReplicaReport report_;
  std::vector<std::string> outbox_;
  Inbox inbox_;
  Clock::time_point last_heard_ = Clock::now();
  Clock::time_point forced_exit_ = Clock::time_point::max();
  bool closing_ = false;

  std::jthread thread_;
};

}  // namespace shardwise::worker
