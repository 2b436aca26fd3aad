// A client of the coordinator's JSON socket.
#pragma once

#include <chrono>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

namespace shardwise::client {

// One connection, with any number of requests in flight. Use it from one thread.
class Client {
 public:
  // `patience` is how long the coordinator may leave the connection, or a probe of it, unanswered.
  explicit Client(const std::string& endpoint, std::chrono::milliseconds patience = std::chrono::seconds(10));
  ~Client();

  void send(const nlohmann::json& message);
  // Sends a message that is JSON text already.
  void send_text(std::string message);

  // The next reply, or nothing if `wait` passes or a signal arrives first. A slow request is waited for as
  // long as the coordinator lives. Throws std::runtime_error if it never answers, or goes away. A
  // `descriptor` that can be read also ends the wait, for a caller that has more to send.
  std::optional<nlohmann::json> receive(std::chrono::milliseconds wait, int descriptor = -1);

 private:
  class Connection;
  std::unique_ptr<Connection> connection_;
};

}  // namespace shardwise::client
