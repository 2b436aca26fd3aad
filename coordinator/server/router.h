// A ROUTER socket that knows its connections: when each ends, and how much waits to be written to it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "comm/wire/socket.h"
#include "coordinator/server/clock.h"
#include "coordinator/server/listener.h"

namespace shardwise::coordinator {

using ConnectionId = uint64_t;  // Never reused.

struct Address {
  ConnectionId connection = 0;
  std::vector<std::string> envelope;  // The frames up to and including an empty delimiter, if there was one.
};

struct Incoming {
  Address sender;
  wire::Frame body;
  bool has_extra_frames = false;
  bool from_req_socket = false;
  bool sender_has_left = false;
};

struct RouterOptions {
  std::string endpoint;
  bool allow_remote = false;
  int64_t largest_frame = -1;  // ZeroMQ silently drops a peer that sends more. -1 is no limit.
  int queued_messages = 1000;  // For each peer; beyond it, the peer is not read.
};

// Stable ZeroMQ reports a disconnection only by its file descriptor, which the next connection may reuse
// while messages of the last are still queued. So the router answers ZeroMQ's authentication request for each
// new connection with a serial number, which all its messages then carry. Disconnections draw from the same
// series: a connection has ended exactly if its descriptor's last disconnection has the higher number.
class Router {
 public:
  // `wakeup` is notified when a connection has room again, and must outlive this object.
  Router(const RouterOptions& options, const wire::Wakeup& wakeup);

  [[nodiscard]] const std::string& endpoint() const { return listener_->endpoint(); }
  // Wait on both of these.
  [[nodiscard]] const wire::Socket& socket() const { return socket_; }
  [[nodiscard]] const wire::Socket& handshakes() const { return handshakes_; }

  // Call these three in this order after each wait, so that a peer's last words come before its departure.
  void track_connections();
  std::optional<Incoming> receive();
  // A connection is reported again if more of its messages turn up.
  std::vector<ConnectionId> take_departures();

  // Never blocks or refuses; a message to a peer that has left is dropped.
  void send(const Address& address, std::string message);
  // False while so much is unwritten that more should be held back.
  [[nodiscard]] bool has_room(ConnectionId connection) const;

 private:
  struct Window;
  struct Connection {
    std::string routing_id;
    bool is_req_socket = false;
    bool has_left = false;
    std::shared_ptr<Window> window;
  };
  struct Descriptor {
    uint64_t last_disconnection = 0;
    ConnectionId connection = 0;
  };

  void read_disconnections();
  Connection& connection_of(ConnectionId id, std::string_view routing_id, const wire::Frame& frame);
  void mark_departed(ConnectionId id);

  const wire::Wakeup& wakeup_;
  wire::Socket socket_;
  wire::Socket handshakes_;
  std::optional<Listener> listener_;
  uint64_t serial_ = 0;
  std::unordered_map<ConnectionId, Connection> connections_;
  std::unordered_map<int, Descriptor> descriptors_;
  std::unordered_map<std::string, ConnectionId> routes_;  // By routing id, which a peer may choose.
  std::vector<ConnectionId> departures_;
};

}  // namespace shardwise::coordinator
