// The requests in flight, within the limits on their number and their memory.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "coordinator/api/answer.h"
#include "coordinator/api/request.h"
#include "coordinator/server/outbox.h"

namespace shardwise::coordinator {

// A request is first being parsed, then waiting for a replica, then running on one.
struct OpenRequest {
  wire::JobId id = 0;
  ReplyTarget target;
  bool can_stream = true;
  Clock::time_point arrival;
  Clock::time_point deadline = Clock::time_point::max();
  uint64_t bytes = 0;
  std::optional<GenerateRequest> parsed;
  std::optional<ConnectionId> replica;
  std::optional<Answer> answer;  // Present with `replica`.

  [[nodiscard]] ConnectionId client() const { return target.address.connection; }
};

class RequestBook {
 public:
  RequestBook(const Limits& limits, wire::JobId first_id) : limits_(limits), next_id_(first_id) {}

  // These two throw RequestError if the name is in use or a limit is reached. The reference stays valid until
  // close().
  OpenRequest& open(const ReplyTarget& target, uint64_t message_bytes);
  void set_parsed(OpenRequest& request, GenerateRequest parsed);
  void close(const OpenRequest& request);

  // Null if there is none.
  OpenRequest* find(wire::JobId id);
  OpenRequest* find(ConnectionId client, const std::string& name);
  OpenRequest* find_expired(Clock::time_point now);

  // In order of arrival.
  [[nodiscard]] std::vector<wire::JobId> ids() const;
  [[nodiscard]] std::vector<wire::JobId> ids_of(ConnectionId client) const;

  [[nodiscard]] size_t size() const { return requests_.size(); }
  [[nodiscard]] size_t unparsed_count(ConnectionId client) const;
  [[nodiscard]] Clock::time_point next_deadline() const;

 private:
  struct Client {
    std::set<wire::JobId> ids;
    std::unordered_map<std::string, wire::JobId> ids_by_name;
    size_t unparsed_count = 0;
    uint64_t bytes = 0;
  };

  // Of one request, which no wait would make room for.
  void check_alone(uint64_t bytes) const;
  // Of what the client and everyone would then hold.
  void check_share(uint64_t client, uint64_t everyone, uint64_t Limits::*limit) const;

  const Limits& limits_;
  wire::JobId next_id_;
  std::unordered_map<wire::JobId, OpenRequest> requests_;
  std::unordered_map<ConnectionId, Client> clients_;
  std::set<std::pair<Clock::time_point, wire::JobId>> deadlines_;
  uint64_t bytes_ = 0;
};

}  // namespace shardwise::coordinator
