// A real coordinator on a thread, between raw clients and replicas that the test plays itself.
#pragma once

#include <gmock/gmock.h>

#include <deque>
#include <filesystem>
#include <future>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "comm/wire/messages.h"
#include "comm/wire/socket.h"
#include "coordinator/coordinator.h"

namespace shardwise::coordinator {

using nlohmann::json;

inline constexpr int32_t kEndToken = 256;
inline constexpr int32_t kVocabularySize = 300;
inline constexpr int32_t kContextLength = 1000;
inline constexpr uint64_t kFingerprint = 0xF1;

std::vector<int32_t> tokens_of(std::string_view text);

// A temporary folder whose tokenizer makes each byte the token of the same number.
class ModelFolder {
 public:
  ModelFolder();
  ModelFolder(const ModelFolder&) = delete;
  ~ModelFolder();

  void write(const std::string& name, const std::string& content) const;
  [[nodiscard]] ServedModel model() const;
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// A wait that is not satisfied in good time throws.
class RawClient {
 public:
  explicit RawClient(const std::string& endpoint, int type = ZMQ_DEALER, std::string_view routing_id = "");

  void send(const json& message) { socket_.send(message.dump()); }
  json receive();
  json ask(const json& message);
  json status() { return ask({{"type", "status"}}); }
  // Sends a status and returns all the replies that come before its answer.
  std::vector<json> replies_so_far();

  wire::Socket& socket() { return socket_; }

 private:
  wire::Socket socket_;
};

class FakeReplica {
 public:
  explicit FakeReplica(const std::string& endpoint);

  // Sends `report` with this state.
  void announce(wire::ReplicaState state);
  // Returns once the coordinator has answered.
  void become_ready();
  void send(wire::JobUpdate update);
  void finish(const wire::Job& job, std::string_view text);

  // Skips messages of other types.
  template <class Message>
  Message next() {
    while (true) {
      wire::CoordinatorMessage message = next_message();
      if (auto* wanted = std::get_if<Message>(&message)) return std::move(*wanted);
    }
  }
  wire::Job next_job();

  wire::Socket& socket() { return socket_; }

  wire::ReplicaReport report;

 private:
  wire::CoordinatorMessage next_message();

  wire::Socket socket_{ZMQ_DEALER};
  std::deque<wire::Job> jobs_;
};

class CoordinatorTest : public testing::Test {
 protected:
  CoordinatorTest();
  ~CoordinatorTest() override;

  // Starts the coordinator with `options_`, and connects `client_` and `replica_`.
  void start_loading();
  void start();

  ModelFolder folder_;
  CoordinatorOptions options_;
  std::optional<Coordinator> coordinator_;
  std::future<void> running_;
  std::optional<RawClient> client_;
  std::optional<FakeReplica> replica_;
};

testing::AssertionResult is_error(const json& reply, std::string_view code, std::string_view words = "");

}  // namespace shardwise::coordinator
