#include "comm/client/client.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "comm/wire/socket.h"

namespace shardwise::client {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;
using testing::HasSubstr;
using testing::ThrowsMessage;

const json kRequest = {{"id", "a"}, {"prompt", "x"}};

// An abstract socket, which leaves no file behind.
std::string endpoint() { return fmt::format("ipc://@shardwise-client-test-{}", getpid()); }

class FakeCoordinator {
 public:
  FakeCoordinator() {
    socket_.flush_on_close(5s);
    socket_.bind(endpoint());
  }

  std::optional<json> receive(std::chrono::milliseconds limit) {
    wire::wait({&socket_}, nullptr, limit);
    const std::optional<std::string> sender = socket_.receive();
    if (!sender) return std::nullopt;
    sender_ = *sender;
    return json::parse(socket_.receive().value());
  }

  void send(const json& reply) {
    socket_.send(sender_, /*more_follow=*/true);
    socket_.send(reply.dump());
  }

 private:
  wire::Socket socket_{ZMQ_ROUTER};
  std::string sender_;
};

TEST(Client, GivesUpWhenNothingListens) {
  Client client(endpoint(), 200ms);
  client.send(kRequest);
  EXPECT_THAT([&] { client.receive(30s); }, ThrowsMessage<std::runtime_error>(HasSubstr(endpoint())));
}

TEST(Client, NamesAMalformedEndpoint) {
  EXPECT_THAT([] { Client client("5555"); }, ThrowsMessage<std::runtime_error>(HasSubstr("'5555'")));
}

TEST(Client, ReachesACoordinatorThatStartsLateOnce) {
  Client client(endpoint(), 100s);
  client.send(kRequest);
  EXPECT_EQ(client.receive(30ms), std::nullopt);
  FakeCoordinator coordinator;
  std::optional<json> request;
  while (!request) {
    client.receive(10ms);
    request = coordinator.receive(10ms);
  }
  EXPECT_EQ(request, kRequest);
  EXPECT_EQ(coordinator.receive(50ms), std::nullopt);
}

TEST(Client, WaitsWhileProbesAreAnsweredAndNoLonger) {
  FakeCoordinator coordinator;
  Client client(endpoint(), 1s);
  const auto end = std::chrono::steady_clock::now() + 1500ms;
  while (std::chrono::steady_clock::now() < end) {
    EXPECT_EQ(client.receive(20ms), std::nullopt);
    if (const std::optional<json> probe = coordinator.receive(20ms)) coordinator.send(*probe);
  }
  EXPECT_THAT([&] { client.receive(30s); }, ThrowsMessage<std::runtime_error>(HasSubstr("no answer")));
}

TEST(Client, DeliversTheLastRepliesThenFailsAndReplaysNothing) {
  std::optional<FakeCoordinator> coordinator(std::in_place);
  Client client(endpoint(), 100s);
  client.send(kRequest);
  ASSERT_EQ(coordinator->receive(30s), kRequest);
  const json reply = {{"id", "a"}, {"type", "done"}};
  coordinator->send(reply);
  coordinator.reset();

  client.send(kRequest);
  coordinator.emplace();
  EXPECT_EQ(coordinator->receive(300ms), std::nullopt);
  EXPECT_EQ(client.receive(30s), reply);
  EXPECT_THAT([&] { client.receive(30s); }, ThrowsMessage<std::runtime_error>(HasSubstr("closed")));
}

}  // namespace
}  // namespace shardwise::client
