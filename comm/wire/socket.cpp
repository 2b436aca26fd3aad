#include "comm/wire/socket.h"

#include <fmt/core.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <utility>
#include <vector>

namespace shardwise::wire {
namespace {

// ZeroMQ's own first retry comes after 100 ms, which would show in every start-up.
constexpr int kFirstReconnectMilliseconds = 4;
constexpr int kLongestReconnectMilliseconds = 100;

[[noreturn]] void fail(std::string_view action) {
  throw std::runtime_error(fmt::format("cannot {}: {}", action, zmq_strerror(errno)));
}

template <class Call>
int retry_if_interrupted(const Call& call) {
  int result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

std::shared_ptr<void> new_context() {
  void* context = zmq_ctx_new();
  if (context == nullptr) fail("start ZeroMQ");
  return {context, [](void* ended) { retry_if_interrupted([&] { return zmq_ctx_term(ended); }); }};
}

void close_socket(void* handle) {
  zmq_socket_monitor(handle, nullptr, 0);
  zmq_close(handle);
}

bool is_ipv6(std::string_view endpoint) { return endpoint.starts_with("tcp://["); }

}  // namespace

Socket::Socket(int type) : Socket(new_context(), type) {}

Socket::Socket(std::shared_ptr<void> context, int type)
    : context_(std::move(context)), handle_(zmq_socket(context_.get(), type), close_socket) {
  if (!handle_) fail("open a socket");
  set_option(ZMQ_LINGER, 0);
  set_option(ZMQ_SNDHWM, 0);
  set_option(ZMQ_RECONNECT_IVL, kFirstReconnectMilliseconds);
  set_option(ZMQ_RECONNECT_IVL_MAX, kLongestReconnectMilliseconds);
}

Socket Socket::companion(int type) const { return {context_, type}; }

void Socket::monitor(int event_kinds) {
  const std::string endpoint = fmt::format("inproc://monitor-{}", handle());
  if (zmq_socket_monitor(handle(), endpoint.c_str(), event_kinds) != 0) fail("monitor a socket");
  events_ = std::make_unique<Socket>(companion(ZMQ_PAIR));
  events_->set_option(ZMQ_RCVHWM, 0);  // A full queue of events would block the I/O thread.
  events_->connect(endpoint);
}

void Socket::set_option(int option, const void* value, size_t size) {
  if (zmq_setsockopt(handle(), option, value, size) != 0) fail(fmt::format("set socket option {}", option));
}

void Socket::set_option(int option, int value) { set_option(option, &value, sizeof value); }

void Socket::set_option(int option, int64_t value) { set_option(option, &value, sizeof value); }

void Socket::set_option(int option, std::string_view value) {
  set_option(option, value.data(), value.size());
}

void Socket::flush_on_close(std::chrono::milliseconds limit) {
  set_option(ZMQ_LINGER, static_cast<int>(limit.count()));
}

std::string Socket::bind(const std::string& endpoint) {
  set_option(ZMQ_IPV6, is_ipv6(endpoint));
  if (retry_if_interrupted([&] { return zmq_bind(handle(), endpoint.c_str()); }) != 0) {
    fail("listen on " + endpoint);
  }
  std::array<char, 256> bound{};
  size_t size = bound.size();
  if (zmq_getsockopt(handle(), ZMQ_LAST_ENDPOINT, bound.data(), &size) != 0) fail("name " + endpoint);
  return bound.data();
}

void Socket::connect(const std::string& endpoint) {
  set_option(ZMQ_IPV6, is_ipv6(endpoint));
  if (retry_if_interrupted([&] { return zmq_connect(handle(), endpoint.c_str()); }) != 0) {
    fail(fmt::format("connect to '{}' (endpoints look like tcp://127.0.0.1:5555 or ipc://PATH)", endpoint));
  }
}

bool Socket::send(std::string_view frame, bool more_follow) {
  const int flags = ZMQ_DONTWAIT | (more_follow ? ZMQ_SNDMORE : 0);
  if (retry_if_interrupted([&] { return zmq_send(handle(), frame.data(), frame.size(), flags); }) >= 0) {
    return true;
  }
  if (errno != EAGAIN && errno != EHOSTUNREACH) fail("send a message");
  return false;
}

std::optional<std::string> Socket::receive() {
  Frame frame;
  if (!frame.receive(*this)) return std::nullopt;
  return std::string(frame.bytes());
}

bool Socket::more_follow() const {
  int more = 0;
  size_t size = sizeof more;
  zmq_getsockopt(handle(), ZMQ_RCVMORE, &more, &size);
  return more != 0;
}

std::optional<SocketEvent> Socket::receive_event() {
  // An event is a frame of a 16-bit kind and a 32-bit value, then a frame with the endpoint.
  Frame frame;
  if (!frame.receive(*events_)) return std::nullopt;
  uint16_t kind = 0;
  int32_t value = 0;
  std::memcpy(&kind, frame.bytes().data(), sizeof kind);
  std::memcpy(&value, frame.bytes().data() + sizeof kind, sizeof value);
  frame.receive(*events_);
  return SocketEvent{.kind = kind, .descriptor = value};
}

bool Frame::receive(Socket& socket) {
  if (retry_if_interrupted([&] { return zmq_msg_recv(&message_, socket.handle(), ZMQ_DONTWAIT); }) >= 0) {
    return true;
  }
  if (errno != EAGAIN) fail("receive a message");
  return false;
}

Wakeup::Wakeup() : descriptor_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (descriptor_ < 0) fail("create an eventfd");
}

Wakeup::~Wakeup() { close(descriptor_); }

void Wakeup::notify() const { eventfd_write(descriptor_, 1); }

WaitResult wait(std::initializer_list<const Socket*> sockets, const Wakeup* wakeup,
                std::chrono::milliseconds timeout, int descriptor) {
  std::vector<zmq_pollitem_t> items;
  items.reserve(2 * sockets.size() + 2);
  for (const Socket* socket : sockets) {
    for (const Socket* polled : {socket, socket->events()}) {
      if (polled != nullptr) items.push_back({.socket = polled->handle(), .events = ZMQ_POLLIN});
    }
  }
  const size_t descriptor_index = items.size();
  if (descriptor >= 0) items.push_back({.fd = descriptor, .events = ZMQ_POLLIN});
  if (wakeup != nullptr) items.push_back({.fd = wakeup->descriptor(), .events = ZMQ_POLLIN});

  const int ready = zmq_poll(items.data(), static_cast<int>(items.size()), timeout.count());
  if (ready < 0 && errno == EINTR) return WaitResult::kInterrupted;
  if (ready < 0) fail("wait on a socket");
  if (wakeup != nullptr && items.back().revents != 0) {
    eventfd_t notifications = 0;
    eventfd_read(wakeup->descriptor(), &notifications);
  }
  if (descriptor >= 0 && items[descriptor_index].revents != 0) return WaitResult::kDescriptorReady;
  return ready > 0 ? WaitResult::kReady : WaitResult::kTimedOut;
}

}  // namespace shardwise::wire
