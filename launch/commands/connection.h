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

class Connection {
 public:
  // A `planned_request` that the model must refuse is refused before any weights are downloaded.
  explicit Connection(const Settings& settings, const nlohmann::json& planned_request = nullptr);
  ~Connection();

  void send(const nlohmann::json& message) { client_->send(message); }
  // The next reply. An error reply is thrown.
  nlohmann::json receive();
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
