// Replies that clients have not made room for yet, within the limits on unread output.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <unordered_map>

#include "coordinator/api/limits.h"
#include "coordinator/api/outline.h"
#include "coordinator/api/request_error.h"
#include "coordinator/server/router.h"

namespace shardwise::coordinator {

// Where a request's replies go.
struct ReplyTarget {
  Address address;
  RequestName name;
};

// A client that has passed a limit. The caller ends its requests with this error.
struct SlowReader {
  ConnectionId connection = 0;
  RequestError error;
};

class Outbox {
 public:
  Outbox(Router& router, const Limits& limits) : router_(router), limits_(limits) {}

  void send_delta(const ReplyTarget& target, std::string text) { send(target, std::move(text), false); }
  void send_final(const ReplyTarget& target, std::string text) { send(target, std::move(text), true); }

  // Passes on what there is room for.
  void flush(Clock::time_point now);
  // Passes on everything, before the socket closes.
  void flush_all();
  // Finds a client past a limit, and frees the memory that its replies hold.
  std::optional<SlowReader> shed_slow_reader(Clock::time_point now);
  void forget(ConnectionId connection);

  [[nodiscard]] bool empty() const { return backlogs_.empty(); }
  [[nodiscard]] Clock::time_point next_deadline() const;

 private:
  struct Reply {
    ReplyTarget target;
    std::string text;
    bool is_final = false;

    [[nodiscard]] uint64_t bytes() const;
  };
  struct Backlog {
    std::deque<Reply> replies;
    uint64_t bytes = 0;
    Clock::time_point last_progress = Clock::now();
  };

  void send(const ReplyTarget& target, std::string text, bool is_final);
  SlowReader shed(ConnectionId connection, uint64_t Limits::*limit);

  Router& router_;
  const Limits& limits_;
  std::unordered_map<ConnectionId, Backlog> backlogs_;
  uint64_t bytes_ = 0;
};

}  // namespace shardwise::coordinator
