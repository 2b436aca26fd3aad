// Parses and tokenises large requests away from the I/O thread.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <vector>

#include "coordinator/api/request.h"
#include "coordinator/server/router.h"

namespace shardwise::coordinator {

// Clients take turns, and each has one request parsed at a time. So a client's requests keep their order, and
// cannot occupy every thread.
class ParserPool {
 public:
  struct Result {
    wire::JobId id = 0;
    ParsedRequest request;
  };

  // `wakeup` is notified of each result. Both must outlive this object.
  ParserPool(const RequestParser& parser, const wire::Wakeup& wakeup);

  // Ids must rise.
  void submit(ConnectionId client, wire::JobId id, wire::Frame message);
  // Frees the message, unless a thread has begun on it.
  void discard(ConnectionId client, wire::JobId id);
  std::vector<Result> take_results();

 private:
  void work(const std::stop_token& stop);

  const RequestParser& parser_;
  const wire::Wakeup& wakeup_;
  std::mutex mutex_;
  std::condition_variable_any turn_is_waiting_;
  // A client is here while it is in `turns_` or with a thread.
  std::unordered_map<ConnectionId, std::map<wire::JobId, wire::Frame>> queues_;
  std::deque<ConnectionId> turns_;
  std::vector<Result> results_;
  std::vector<std::jthread> threads_;  // Last, so that they end first.
};

}  // namespace shardwise::coordinator
