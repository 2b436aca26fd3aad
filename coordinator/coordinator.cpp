#include "coordinator/coordinator.h"

#include <malloc.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>
#include <utility>

#include "coordinator/server/dispatcher.h"

namespace shardwise::coordinator {
namespace {

// ZeroMQ drops a peer that sends a larger frame without a word, so its limit is set well above ours.
constexpr uint64_t kFrameAllowance = 4;
constexpr uint64_t kLeastFrameLimit = 64 << 20;
// The queue counts messages, not bytes, so it has to be short.
constexpr int kQueuedMessagesPerClient = 8;
// How long a flood of requests may keep tokens and heartbeats waiting.
constexpr std::chrono::milliseconds kClientTurn{10};
constexpr uint64_t kBytesBetweenTrims = 4 << 20;

RouterOptions client_router_options(const CoordinatorOptions& options) {
  const uint64_t request_bytes =
      std::min<uint64_t>(options.limits.request_bytes, INT64_MAX / kFrameAllowance);
  return {.endpoint = options.client_endpoint,
          .allow_remote = options.allow_remote,
          .largest_frame = static_cast<int64_t>(std::max(request_bytes * kFrameAllowance, kLeastFrameLimit)),
          .queued_messages = kQueuedMessagesPerClient};
}

}  // namespace

// One thread owns the sockets and all the state, and sleeps until a message or a deadline comes.
class Coordinator::Loop {
 public:
  explicit Loop(CoordinatorOptions options)
      : options_(std::move(options)),
        clients_(client_router_options(options_), wakeup_),
        replicas_(options_, wakeup_),
        outbox_(clients_, options_.limits),
        dispatcher_(options_, outbox_, replicas_, wakeup_) {}

  [[nodiscard]] const std::string& client_endpoint() const { return clients_.endpoint(); }
  [[nodiscard]] const std::string& worker_endpoint() const { return replicas_.router().endpoint(); }

  void run() {
    while (true) {
      serve();
      if (const std::optional<std::string> reason = reason_to_stop()) return stop(*reason);
      return_memory_if_idle();
      sleep();
    }
  }

  void drain() {
    drain_requested_ = true;
    wakeup_.notify();
  }

  void abort(const std::string& reason) {
    const std::lock_guard lock(abort_mutex_);
    if (!abort_reason_) abort_reason_ = reason;
    wakeup_.notify();
  }

 private:
  void serve() {
    if (drain_requested_ && !drain_deadline_) {
      drain_deadline_ = after(Clock::now(), options_.limits.drain_seconds);
      dispatcher_.drain();
    }
    replicas_.poll(dispatcher_);
    dispatcher_.collect_parsed();
    read_clients();

    const Clock::time_point now = Clock::now();
    dispatcher_.expire(now);
    outbox_.flush(now);
    while (const std::optional<SlowReader> reader = outbox_.shed_slow_reader(now)) {
      spdlog::warn("ended a client's requests: {}", reader->error.what());
      dispatcher_.end_requests_of(reader->connection, reader->error);
    }
    replicas_.flush();
  }

  void read_clients() {
    clients_.track_connections();
    const Clock::time_point turn_end = Clock::now() + kClientTurn;
    while (std::optional<Incoming> incoming = clients_.receive()) {
      bytes_since_trim_ += incoming->body.bytes().size();
      if (!incoming->sender_has_left) dispatcher_.handle(std::move(*incoming));
      if (Clock::now() >= turn_end) break;
    }
    for (const ConnectionId client : clients_.take_departures()) {
      dispatcher_.end_requests_of(client, {ErrorCode::kCancelled, "the client has left"});
      outbox_.forget(client);
    }
  }

  std::optional<std::string> reason_to_stop() {
    if (const std::lock_guard lock(abort_mutex_); abort_reason_) return abort_reason_;
    if (!drain_deadline_) return std::nullopt;
    if (outbox_.empty() && (dispatcher_.idle() || !replicas_.any_alive()))
      return "the server is shutting down";
    if (Clock::now() < *drain_deadline_) return std::nullopt;
    return "the server shut down, after waiting for " +
           describe_limit(options_.limits, &Limits::drain_seconds);
  }

  void stop(const std::string& reason) {
    dispatcher_.end_all({ErrorCode::kUnavailable, reason});
    outbox_.flush_all();
    replicas_.shut_down();
  }

  // The allocator would keep what a burst of large requests took, and the ranks on this host can use it.
  void return_memory_if_idle() {
    if (bytes_since_trim_ < kBytesBetweenTrims || !dispatcher_.idle() || !outbox_.empty()) return;
    malloc_trim(0);
    bytes_since_trim_ = 0;
  }

  void sleep() {
    const Clock::time_point deadline =
        std::min({dispatcher_.next_deadline(), replicas_.next_deadline(), outbox_.next_deadline(),
                  drain_deadline_.value_or(Clock::time_point::max())});
    const auto remaining = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    const Router& workers = replicas_.router();
    wire::wait({&clients_.socket(), &clients_.handshakes(), &workers.socket(), &workers.handshakes()},
               &wakeup_, std::clamp<std::chrono::milliseconds>(remaining, {}, std::chrono::hours(1)));
  }

  const CoordinatorOptions options_;
  wire::Wakeup wakeup_;
  Router clients_;
  ReplicaPool replicas_;
  Outbox outbox_;
  Dispatcher dispatcher_;
  std::optional<Clock::time_point> drain_deadline_;
  uint64_t bytes_since_trim_ = 0;

  std::atomic<bool> drain_requested_ = false;
  std::mutex abort_mutex_;
  std::optional<std::string> abort_reason_;
};

Coordinator::Coordinator(CoordinatorOptions options) : loop_(std::make_unique<Loop>(std::move(options))) {}

Coordinator::~Coordinator() = default;

std::string Coordinator::client_endpoint() const { return loop_->client_endpoint(); }

std::string Coordinator::worker_endpoint() const { return loop_->worker_endpoint(); }

void Coordinator::run() { loop_->run(); }

void Coordinator::drain() { loop_->drain(); }

void Coordinator::abort(const std::string& reason) { loop_->abort(reason); }

}  // namespace shardwise::coordinator
