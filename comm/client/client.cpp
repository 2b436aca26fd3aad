#include "comm/client/client.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <utility>
#include <vector>

#include "comm/wire/socket.h"

namespace shardwise::client {
namespace {

using Clock = std::chrono::steady_clock;
using nlohmann::json;
using std::chrono::milliseconds;

constexpr std::string_view kProbeId = "shardwise.probe";
constexpr int kProbesPerPatience = 10;
constexpr milliseconds kFirstRetry{2};
constexpr milliseconds kLongestRetry{100};
constexpr std::chrono::hours kLongestWait{24 * 365};
// ZeroMQ would replay queued requests into a restarted coordinator. Turning reconnection off also discards
// the replies not yet read, so it is put off instead, and we retry the first connection ourselves.
constexpr int kNeverMilliseconds = 1 << 30;

}  // namespace

class Client::Connection {
 public:
  Connection(std::string endpoint, milliseconds patience)
      : endpoint_(std::move(endpoint)), patience_(patience) {
    connect();
  }

  void send(std::string frame) {
    socket_->send(frame);
    if (state_ == State::kConnecting) unconfirmed_.push_back(std::move(frame));
  }

  std::optional<json> receive(milliseconds wait, int descriptor) {
    const Clock::time_point end = Clock::now() + std::min<milliseconds>(wait, kLongestWait);
    while (true) {
      read_events();  // First, so that the replies sent before a disconnection are all read before it throws.
      if (std::optional<json> reply = next_reply()) return reply;
      const Clock::time_point now = Clock::now();
      const Clock::time_point next_check = std::min(check_health(now), retry_if_due(now));
      if (now >= end) return std::nullopt;
      const auto timeout = std::chrono::ceil<milliseconds>(std::min(end, next_check) - now);
      const wire::WaitResult result = wire::wait({&*socket_}, nullptr, timeout, descriptor);
      if (result == wire::WaitResult::kInterrupted || result == wire::WaitResult::kDescriptorReady)
        return std::nullopt;
    }
  }

 private:
  enum class State : uint8_t { kConnecting, kConnected, kClosed };

  void connect() {
    socket_.emplace(ZMQ_DEALER);
    socket_->set_option(ZMQ_RECONNECT_IVL, kNeverMilliseconds);
    socket_->set_option(ZMQ_RECONNECT_IVL_MAX, 0);
    socket_->monitor(ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_CONNECT_RETRIED);
    socket_->connect(endpoint_);
    for (const std::string& frame : unconfirmed_) socket_->send(frame);
  }

  void read_events() {
    while (const std::optional<wire::SocketEvent> event = socket_->receive_event()) {
      if (state_ != State::kConnecting) {
        state_ = State::kClosed;
      } else if (event->kind == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
        state_ = State::kConnected;
        unconfirmed_ = {};
      } else {
        retry_time_ = Clock::now() + retry_delay_;
      }
    }
  }

  std::optional<json> next_reply() {
    while (const std::optional<std::string> frame = socket_->receive()) {
      last_heard_ = Clock::now();
      probe_time_.reset();
      json reply = json::parse(*frame, nullptr, /*allow_exceptions=*/false);
      if (!reply.is_object()) {
        throw std::runtime_error(fmt::format(
            "{} does not answer in JSON: is it the endpoint for workers, not the one for clients?",
            endpoint_));
      }
      const auto id = reply.find("id");
      if (id == reply.end() || *id != kProbeId) return reply;
    }
    return std::nullopt;
  }

  // These two return when they next have something to do.
  Clock::time_point check_health(Clock::time_point now) {
    if (state_ == State::kClosed) {
      throw std::runtime_error(fmt::format("the coordinator at {} closed the connection", endpoint_));
    }
    const milliseconds quiet = patience_ / kProbesPerPatience;
    if (!probe_time_) {
      if (now < last_heard_ + quiet) return last_heard_ + quiet;
      send(json{{"type", "status"}, {"id", kProbeId}}.dump());
      probe_time_ = now;
    }
    // Counted from the probe, because the caller may not have been listening before it.
    const Clock::time_point deadline = *probe_time_ + patience_ - quiet;
    if (now < deadline) return deadline;
    throw std::runtime_error(fmt::format("no answer from a coordinator at {} within {:g} s{}", endpoint_,
                                         std::chrono::duration<double>(patience_).count(),
                                         state_ == State::kConnecting ? ": is one running there?" : ""));
  }

  Clock::time_point retry_if_due(Clock::time_point now) {
    if (now >= retry_time_) {
      retry_time_ = Clock::time_point::max();
      retry_delay_ = std::min(2 * retry_delay_, kLongestRetry);
      connect();
    }
    return retry_time_;
  }

  std::string endpoint_;
  milliseconds patience_;
  std::optional<wire::Socket> socket_;
  State state_ = State::kConnecting;
  std::vector<std::string> unconfirmed_;  // Sent before any handshake, so no coordinator has seen them.
  milliseconds retry_delay_ = kFirstRetry;
  Clock::time_point retry_time_ = Clock::time_point::max();
  Clock::time_point last_heard_ = Clock::now();
  std::optional<Clock::time_point> probe_time_;
};

Client::Client(const std::string& endpoint, milliseconds patience)
    : connection_(std::make_unique<Connection>(endpoint, patience)) {}

Client::~Client() = default;

void Client::send(const json& message) {
  try {
    connection_->send(message.dump());
  } catch (const json::type_error& error) {
    throw std::runtime_error(fmt::format("the request's text is not valid UTF-8: {}", error.what()));
  }
}

void Client::send_text(std::string message) { connection_->send(std::move(message)); }

std::optional<json> Client::receive(milliseconds wait, int descriptor) {
  return connection_->receive(wait, descriptor);
}

}  // namespace shardwise::client
