// Replicas that join, fail and are refused, and the endpoints that they and the clients use.
#include "tests/coordinator/harness.h"

namespace shardwise::coordinator {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;
using wire::ReplicaState;

class Replicas : public CoordinatorTest {
 protected:
  Replicas() {
    options_.on_replica_failed = [failure = failure_](const std::string& reason) {
      failure->set_value(reason);
    };
  }

  void start_one_request() {
    start();
    client_->send({{"prompt", "p"}});
    replica_->next_job();
  }

  void expect_failure(const std::string& words) {
    ASSERT_TRUE(is_error(client_->receive(), "unavailable", words));
    EXPECT_THAT(failure_->get_future().get(), HasSubstr(words));
    const json status = client_->status();
    EXPECT_EQ(status["ready"], false);
    EXPECT_EQ(status["replicas"][0]["state"], "failed");
  }

  std::shared_ptr<std::promise<std::string>> failure_ = std::make_shared<std::promise<std::string>>();
};

TEST_F(Replicas, StatusDescribesTheRanks) {
  start_one_request();
  const json status = client_->status();
  EXPECT_EQ(status["ready"], true);
  EXPECT_EQ(status["model"], "bytes");
  const json& replica = status["replicas"][0];
  EXPECT_EQ(replica["state"], "ready");
  EXPECT_EQ(replica["running"], 1);
  EXPECT_EQ(replica["ranks"][0]["pid"], 42);
  EXPECT_EQ(replica["ranks"][0]["weight_bytes"], 1024);
}

TEST_F(Replicas, RequestsGoToTheLeastLoadedThatHasRoom) {
  start_one_request();
  FakeReplica small(coordinator_->worker_endpoint());
  small.report.longest_sequence = 64;
  small.become_ready();
  client_->send({{"prompt", "long"}, {"max_new_tokens", 100}});
  EXPECT_EQ(replica_->next_job().prompt, tokens_of("long"));
  client_->send({{"prompt", "open"}});
  EXPECT_EQ(small.next_job().decoding.max_new_tokens, 60);
}

TEST_F(Replicas, WhatCanNeverFitTheCacheIsRefusedAtOnce) {
  start_loading();
  replica_->report.longest_sequence = 64;
  replica_->become_ready();
  EXPECT_TRUE(
      is_error(client_->ask({{"prompt", "p"}, {"max_new_tokens", 64}}), "invalid_request", "--kv-memory"));
}

TEST_F(Replicas, AReportedFailureEndsItsRequests) {
  start_one_request();
  replica_->report.failure = "out of memory";
  replica_->announce(ReplicaState::kFailed);
  expect_failure("out of memory");
}

TEST_F(Replicas, ASilentOneIsDeclaredDeadAndStaysSo) {
  options_.limits.dead_seconds = 1;
  start_one_request();
  expect_failure("--dead-timeout");
  EXPECT_THAT(replica_->next<wire::Shutdown>().refusal, HasSubstr("silent"));
  replica_->announce(ReplicaState::kReady);
  EXPECT_THAT(replica_->next<wire::Shutdown>().refusal, HasSubstr("dead"));
}

TEST_F(Replicas, ANewOneTakesThePlaceOfOneThatLeft) {
  start_one_request();
  replica_.reset();
  expect_failure("connection closed");
  client_->send({{"prompt", "waiting"}});
  replica_.emplace(coordinator_->worker_endpoint()).become_ready();
  EXPECT_EQ(replica_->next_job().prompt, tokens_of("waiting"));
  const json replicas = client_->status()["replicas"];
  ASSERT_EQ(replicas.size(), 1);
  EXPECT_EQ(replicas[0]["restarts"], 1);
}

TEST_F(Replicas, AnotherModelOrVersionIsRefusedByName) {
  start();
  FakeReplica stranger(coordinator_->worker_endpoint());
  std::string frame = wire::encode(stranger.report);
  ++frame[2];
  stranger.socket().send(frame);
  EXPECT_THAT(stranger.next<wire::Shutdown>().refusal, HasSubstr("protocol version"));
  ++stranger.report.model_fingerprint;
  stranger.announce(ReplicaState::kReady);
  EXPECT_THAT(stranger.next<wire::Shutdown>().refusal, HasSubstr("another model"));
  EXPECT_EQ(client_->status()["replicas"].size(), 1);
}

class Endpoints : public CoordinatorTest {
 protected:
  void expect_refusal(const std::string& endpoint, const std::string& words) {
    CoordinatorOptions options = options_;
    options.client_endpoint = "tcp://localhost:0";
    options.worker_endpoint = endpoint;
    EXPECT_THAT([&] { Coordinator refused(options); }, ThrowsMessage<std::runtime_error>(HasSubstr(words)));
  }
};

TEST_F(Endpoints, BeyondLoopbackNeedsTheFlag) {
  expect_refusal("tcp://*:0", "--allow-remote");
  expect_refusal("tcp://0.0.0.0:0", "--allow-remote");
  expect_refusal("tcp://[::]:0", "--allow-remote");
}

TEST_F(Endpoints, AMalformedOneIsNamed) {
  expect_refusal("127.0.0.1:0", "must look like");
  expect_refusal("tcp://127.0.0.1", "port");
  expect_refusal("tcp://127.0.0.1:65536", "port");
}

TEST_F(Endpoints, APathIsPrivateAndNeverStolen) {
  start();
  const fs::path path = folder_.path() / "workers";
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  expect_refusal(coordinator_->worker_endpoint(), "already in use");
  expect_refusal(coordinator_->client_endpoint(), "already in use");
  expect_refusal("ipc://" + (folder_.path() / "config.json").string(), "not a socket");
  FakeReplica(coordinator_->worker_endpoint()).become_ready();

  coordinator_->drain();
  running_.get();
  coordinator_.reset();
  EXPECT_FALSE(fs::exists(path));
}

}  // namespace
}  // namespace shardwise::coordinator
