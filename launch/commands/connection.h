// A command's connection to the cluster that --connect names, or to one that it starts for itself.
#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>

#include "comm/client/client.h"
#include "launch/cli/settings.h"

namespace shardwise::launch {

class LocalCluster;

// Whether timings and progress are unwanted.
bool is_quiet(const Settings& settings);

class Connection {
 public:
  // A `planned_request` that the model must refuse is refused before any weights are downloaded.
  explicit Connection(const Settings& settings, const nlohmann::json& planned_request = nullptr);
  ~Connection();

  void send(const nlohmann::json& message) { client_->send(message); }
  void send_text(std::string message) { client_->send_text(std::move(message)); }
  // The next reply. An error reply is thrown.
  nlohmann::json receive();
  // The next reply, even an error. Nothing if `wait` passes, or `descriptor` can be read, before it comes.
  std::optional<nlohmann::json> poll(std::chrono::milliseconds wait, int descriptor = -1);
  // Throws the message of an `unavailable` error, or the better one that our own cluster has.
  [[noreturn]] void throw_unavailable(const std::string& message);
  // Replies that come before this one are kept for receive().
  nlohmann::json status();

  // When our own replica finished loading, if there is one and it has.
  [[nodiscard]] std::optional<std::chrono::steady_clock::time_point> ready_time() const;

 private:
  nlohmann::json receive_from_socket();

  std::unique_ptr<LocalCluster> cluster_;
  std::optional<client::Client> client_;
  std::deque<nlohmann::json> kept_;
};

}  // namespace shardwise::launch
