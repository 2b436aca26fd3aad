// ZeroMQ sockets that never block, never hang a shutdown, and can be waited on together.
#pragma once

#include <zmq.h>

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace shardwise::wire {

// Something that happened to one of a socket's connections.
struct SocketEvent {
  int kind = 0;  // ZMQ_EVENT_DISCONNECTED and its like.
  int descriptor = 0;
};

// One thread at a time may use a socket. Its send queue has no bound, it reconnects within milliseconds, and
// it drops unsent frames when destroyed. Failures throw std::runtime_error.
class Socket {
 public:
  // `type` is ZMQ_DEALER or its like. The socket gets a context, and so an I/O thread, of its own.
  explicit Socket(int type);

  // Another socket in the same context, which inproc endpoints need.
  [[nodiscard]] Socket companion(int type) const;
  // Makes receive_event() report these ZMQ_EVENT_ kinds, and wait() end on them. Call it before bind() or
  // connect().
  void monitor(int event_kinds);

  // Takes an int, an int64_t or text, as the option demands. Most options only affect later connections.
  void set_option(int option, int value);
  void set_option(int option, int64_t value);
  void set_option(int option, std::string_view value);
  // Makes the destructor wait this long, at most, for unsent frames to leave.
  void flush_on_close(std::chrono::milliseconds limit);

  // Returns the endpoint as really bound.
  std::string bind(const std::string& endpoint);
  void connect(const std::string& endpoint);

  // False if the frame cannot be queued, because there is no such peer or no room.
  bool send(std::string_view frame, bool more_follow = false);
  // The next frame, if one has arrived.
  std::optional<std::string> receive();
  // Whether the frame last received has others after it in its message.
  [[nodiscard]] bool more_follow() const;
  std::optional<SocketEvent> receive_event();

  [[nodiscard]] void* handle() const { return handle_.get(); }
  // Null unless monitor() was called.
  [[nodiscard]] const Socket* events() const { return events_.get(); }

 private:
  Socket(std::shared_ptr<void> context, int type);
  void set_option(int option, const void* value, size_t size);

  std::shared_ptr<void> context_;
  std::unique_ptr<Socket> events_;  // Outlives the handle: an event without a reader blocks the I/O thread.
  std::unique_ptr<void, void (*)(void*)> handle_;
};

// A received frame that is not copied, and that knows its connection.
class Frame {
 public:
  Frame() { zmq_msg_init(&message_); }
  Frame(Frame&& other) noexcept : Frame() { zmq_msg_move(&message_, &other.message_); }
  Frame& operator=(Frame&& other) noexcept {
    zmq_msg_move(&message_, &other.message_);
    return *this;
  }
  ~Frame() { zmq_msg_close(&message_); }

  // Replaces this frame with the socket's next. False if none has arrived.
  bool receive(Socket& socket);

  [[nodiscard]] std::string_view bytes() const {
    return {static_cast<const char*>(zmq_msg_data(&message_)), zmq_msg_size(&message_)};
  }
  [[nodiscard]] bool more_follow() const { return zmq_msg_more(&message_) != 0; }
  [[nodiscard]] const zmq_msg_t* handle() const { return &message_; }

 private:
  mutable zmq_msg_t message_;  // zmq_msg_data() takes no const pointer.
};

// Ends a wait() from another thread or from a signal handler.
class Wakeup {
 public:
  Wakeup();
  Wakeup(const Wakeup&) = delete;
  Wakeup& operator=(const Wakeup&) = delete;
  ~Wakeup();

  void notify() const;
  [[nodiscard]] int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

enum class WaitResult : uint8_t { kReady, kDescriptorReady, kTimedOut, kInterrupted };

inline constexpr std::chrono::milliseconds kForever{-1};

// Sleeps until a socket has a frame, `wakeup` (which may be null) is notified, or a signal arrives. It uses
// up the notifications so far, so look for other threads' work after it returns. A `descriptor` that can
// be read ends it too.
WaitResult wait(std::initializer_list<const Socket*> sockets, const Wakeup* wakeup,
                std::chrono::milliseconds timeout, int descriptor = -1);

}  // namespace shardwise::wire
