#include "launch/commands/connection.h"

#include "launch/supervisor/local_cluster.h"

namespace shardwise::launch {

using nlohmann::json;

bool is_quiet(const Settings& settings) {
  return settings.log_level == "error" || settings.log_level == "off";
}

Connection::Connection(const Settings& settings, const json& planned_request) {
  if (!settings.connect) {
    cluster_ = std::make_unique<LocalCluster>(settings, LocalCluster::Audience::kThisProcess,
                                              planned_request.is_null() ? "" : planned_request.dump());
  }
  client_.emplace(cluster_ ? cluster_->endpoint() : *settings.connect);
}

Connection::~Connection() = default;

json Connection::receive() {
  json reply;
  if (kept_.empty()) {
    reply = receive_from_socket();
  } else {
    reply = std::move(kept_.front());
    kept_.pop_front();
  }
  if (reply.at("type") != "error") return reply;
  if (reply.at("code") == "unavailable") throw_unavailable(reply.at("message"));
  throw std::runtime_error(reply.at("message").get<std::string>());
}

std::optional<json> Connection::poll(std::chrono::milliseconds wait, int descriptor) {
  const bool has_stopped = cluster_ && cluster_->has_stopped();
  // Its last replies may still be on their way.
  std::optional<json> reply = client_->receive(wait, has_stopped ? -1 : descriptor);
  if (!reply && has_stopped) throw std::runtime_error("the coordinator has stopped");
  return reply;
}

void Connection::throw_unavailable(const std::string& message) {
  if (cluster_) cluster_->wait_until_stopped();
  throw std::runtime_error(message);
}

json Connection::status() {
  send({{"type", "status"}});
  for (;;) {
    json reply = receive_from_socket();
    if (reply.at("type") == "status") return reply;
    kept_.push_back(std::move(reply));
  }
}

std::optional<std::chrono::steady_clock::time_point> Connection::ready_time() const {
  return cluster_ ? cluster_->ready_time() : std::nullopt;
}

json Connection::receive_from_socket() {
  // A reply ends the wait at once. The limit is for a request that a stopping coordinator never read.
  constexpr std::chrono::milliseconds kWait{200};
  for (;;) {
    if (std::optional<json> reply = poll(kWait)) return std::move(*reply);
  }
}

}  // namespace shardwise::launch
