#include "coordinator/server/router.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <utility>

namespace shardwise::coordinator {
namespace {

constexpr size_t kWindowBytes = 1 << 20;
constexpr size_t kBytesPerMessage = 256;  // What ZeroMQ and we allocate beside its text.
constexpr size_t kEnvelopeFrames = 8;
constexpr size_t kEnvelopeFrameBytes = 255;
constexpr std::chrono::seconds kFlushLimit{1};
constexpr int kConnectionBacklog = 1024;
constexpr int kKeepaliveIdleSeconds = 10;
constexpr int kKeepaliveProbes = 10;  // One a second.

std::string_view property(const wire::Frame& frame, const char* name) {
  const char* value = zmq_msg_gets(frame.handle(), name);
  return value == nullptr ? "" : value;
}

}  // namespace

// The bytes that ZeroMQ has taken for one connection and not yet written. Its I/O thread counts them down.
struct Router::Window {
  const wire::Wakeup* wakeup = nullptr;
  std::atomic<size_t> bytes = 0;
};

Router::Router(const RouterOptions& options, const wire::Wakeup& wakeup)
    : wakeup_(wakeup), socket_(ZMQ_ROUTER), handshakes_(socket_.companion(ZMQ_REP)) {
  handshakes_.bind("inproc://zeromq.zap.01");
  socket_.set_option(ZMQ_ZAP_DOMAIN, "shardwise");
  socket_.set_option(ZMQ_ROUTER_HANDOVER, 1);
  socket_.set_option(ZMQ_MAXMSGSIZE, options.largest_frame);
  socket_.set_option(ZMQ_RCVHWM, options.queued_messages);
  socket_.set_option(ZMQ_BACKLOG, kConnectionBacklog);
  // Finds a host that has vanished. ZeroMQ's own heartbeats would also drop a peer that merely reads slowly.
  socket_.set_option(ZMQ_TCP_KEEPALIVE, 1);
  socket_.set_option(ZMQ_TCP_KEEPALIVE_IDLE, kKeepaliveIdleSeconds);
  socket_.set_option(ZMQ_TCP_KEEPALIVE_INTVL, 1);
  socket_.set_option(ZMQ_TCP_KEEPALIVE_CNT, kKeepaliveProbes);
  socket_.flush_on_close(kFlushLimit);
  socket_.monitor(ZMQ_EVENT_DISCONNECTED);
  listener_.emplace(socket_, options.endpoint, options.allow_remote);
}

void Router::track_connections() {
  read_disconnections();
  // The frames are those of ZeroMQ's RFC 27: version and request id, then more that we do not need.
  while (const std::optional<std::string> version = handshakes_.receive()) {
    const std::string request_id = handshakes_.receive().value();
    while (handshakes_.more_follow()) handshakes_.receive();
    read_disconnections();  // The descriptor's last owner must get the lower number.
    const std::string user_id = std::to_string(++serial_);
    for (const std::string_view frame :
         std::initializer_list<std::string_view>{*version, request_id, "200", "", user_id}) {
      handshakes_.send(frame, /*more_follow=*/true);
    }
    handshakes_.send("");
  }
}

void Router::read_disconnections() {
  while (const std::optional<wire::SocketEvent> event = socket_.receive_event()) {
    Descriptor& descriptor = descriptors_[event->descriptor];
    descriptor.last_disconnection = ++serial_;
    mark_departed(descriptor.connection);
  }
}

void Router::mark_departed(ConnectionId id) {
  const auto connection = connections_.find(id);
  if (connection != connections_.end() && !std::exchange(connection->second.has_left, true))
    departures_.push_back(id);
}

Router::Connection& Router::connection_of(ConnectionId id, std::string_view routing_id,
                                          const wire::Frame& frame) {
  const auto [entry, is_new] = connections_.try_emplace(id);
  Connection& connection = entry->second;
  if (!is_new) return connection;
  connection = {.routing_id = std::string(routing_id),
                .is_req_socket = property(frame, "Socket-Type") == "REQ",
                .window = std::make_shared<Window>()};
  connection.window->wakeup = &wakeup_;

  Descriptor& descriptor = descriptors_[zmq_msg_get(frame.handle(), ZMQ_SRCFD)];
  if (descriptor.last_disconnection > id) {
    mark_departed(id);
    return connection;
  }
  // Of two connections with one routing id, ZeroMQ closes the older and reports nothing. So of any two that
  // share a routing id or a descriptor, the older has ended.
  for (ConnectionId* holder : {&descriptor.connection, &routes_[connection.routing_id]}) {
    mark_departed(std::min(*holder, id));
    *holder = std::max(*holder, id);
  }
  return connection;
}

std::optional<Incoming> Router::receive() {
  wire::Frame routing_id;
  if (!routing_id.receive(socket_)) return std::nullopt;
  Incoming incoming;
  wire::Frame& frame = incoming.body;
  frame.receive(socket_);
  const ConnectionId id = std::strtoull(property(frame, "User-Id").data(), nullptr, 10);
  const Connection& connection = connection_of(id, routing_id.bytes(), frame);
  incoming.sender.connection = id;
  incoming.from_req_socket = connection.is_req_socket;
  incoming.sender_has_left = connection.has_left;

  std::vector<std::string>& envelope = incoming.sender.envelope;
  const auto is_delimited = [&] { return !envelope.empty() && envelope.back().empty(); };
  while (frame.more_follow() && !is_delimited() && envelope.size() < kEnvelopeFrames &&
         frame.bytes().size() <= kEnvelopeFrameBytes) {
    envelope.emplace_back(frame.bytes());
    frame.receive(socket_);
  }
  incoming.has_extra_frames = frame.more_follow() || (!envelope.empty() && !is_delimited());
  if (!is_delimited()) envelope.clear();
  while (frame.more_follow()) frame.receive(socket_);
  return incoming;
}

std::vector<ConnectionId> Router::take_departures() {
  for (const ConnectionId id : departures_) {
    const auto route = routes_.find(connections_.at(id).routing_id);
    if (route != routes_.end() && route->second == id) routes_.erase(route);
    connections_.erase(id);
  }
  return std::exchange(departures_, {});
}

void Router::send(const Address& address, std::string message) {
  const auto found = connections_.find(address.connection);
  if (found == connections_.end() || found->second.has_left) return;
  const Connection& connection = found->second;

  struct Unwritten {
    std::string message;
    std::shared_ptr<Window> window;
  };
  const auto release = [](void* /*data*/, void* hint) {
    const std::unique_ptr<Unwritten> written(static_cast<Unwritten*>(hint));
    const size_t cost = written->message.size() + kBytesPerMessage;
    const size_t before = written->window->bytes.fetch_sub(cost);
    if (before >= kWindowBytes / 2 && before - cost < kWindowBytes / 2) written->window->wakeup->notify();
  };
  connection.window->bytes += message.size() + kBytesPerMessage;
  auto* unwritten = new Unwritten{std::move(message), connection.window};
  zmq_msg_t body;
  zmq_msg_init_data(&body, unwritten->message.data(), unwritten->message.size(), release, unwritten);

  socket_.send(connection.routing_id, /*more_follow=*/true);
  for (const std::string& frame : address.envelope) socket_.send(frame, /*more_follow=*/true);
  while (zmq_msg_send(&body, socket_.handle(), ZMQ_DONTWAIT) < 0 && errno == EINTR) continue;
  zmq_msg_close(&body);
}

bool Router::has_room(ConnectionId connection) const {
  const auto found = connections_.find(connection);
  return found == connections_.end() || found->second.window->bytes < kWindowBytes;
}

}  // namespace shardwise::coordinator
