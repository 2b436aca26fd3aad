// Binding a socket without exposing it, and without taking another server's place.
#pragma once

#include <filesystem>
#include <string>

#include "comm/wire/socket.h"

namespace shardwise::coordinator {

class Listener {
 public:
  // Throws std::runtime_error, naming the cause.
  Listener(wire::Socket& socket, const std::string& endpoint, bool allow_remote);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  // As really bound.
  [[nodiscard]] const std::string& endpoint() const { return endpoint_; }

 private:
  std::string endpoint_;
  std::filesystem::path socket_file_;  // Empty unless there is one to remove.
};

}  // namespace shardwise::coordinator
