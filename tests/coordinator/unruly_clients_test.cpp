// Clients that flood, send rubbish, never read or leave hurt only themselves.
#include <algorithm>
#include <random>
#include <set>

#include "tests/coordinator/harness.h"

namespace shardwise::coordinator {
namespace {

using testing::ElementsAre;
using Unruly = CoordinatorTest;

TEST_F(Unruly, EachOfABurstEndsOnce) {
  start();
  constexpr int kBurst = 20'000;
  const size_t accepted = options_.limits.accepted_requests / 2;
  for (int index = 0; index < kBurst; ++index)
    client_->send({{"id", std::to_string(index)}, {"prompt", "p"}});
  std::set<std::string> ended;
  for (const json& reply : client_->replies_so_far()) {
    ASSERT_TRUE(is_error(reply, "overloaded", "--max-requests"));
    ended.insert(reply["id"]);
  }
  EXPECT_EQ(ended.size(), kBurst - accepted);

  RawClient other(coordinator_->client_endpoint());
  other.send({{"prompt", "p"}});
  for (size_t index = 0; index < accepted + 1; ++index) replica_->finish(replica_->next_job(), "x");
  EXPECT_EQ(other.receive()["type"], "done");
  for (size_t index = 0; index < accepted; ++index) {
    const json reply = client_->receive();
    ASSERT_EQ(reply["type"], "done");
    ended.insert(reply["id"]);
  }
  EXPECT_EQ(ended.size(), kBurst);
  EXPECT_TRUE(client_->replies_so_far().empty());
}

TEST_F(Unruly, AMessagePastALimitIsRefusedUnderItsId) {
  options_.limits.request_bytes = 100'000;
  options_.limits.accepted_bytes = 100'000;
  start();
  const json large = client_->ask({{"id", "a"}, {"prompt", std::string(100'000, 'a')}});
  EXPECT_TRUE(is_error(large, "invalid_request", "--max-request-size"));
  EXPECT_EQ(large["id"], "a");
  client_->socket().send(R"({"id": "b", "stop": )" + std::string(90'000, '['));
  const json deep = client_->receive();
  EXPECT_TRUE(is_error(deep, "invalid_request", "--max-request-depth"));
  EXPECT_EQ(deep["id"], "b");
  EXPECT_TRUE(is_error(client_->ask({{"id", std::string(5000, 'a')}}), "invalid_request", "--max-id-size"));
  EXPECT_TRUE(is_error(client_->ask({{"prompt", std::string(60'000, 'a')}}), "invalid_request",
                       "--max-request-memory"));
}

TEST_F(Unruly, TheAutomatonOfStopStringsCountsAsMemoryInFlight) {
  options_.limits.accepted_bytes = 60'000;
  start();
  // Each message is 1 kB, and its automaton 17 kB.
  const json request = {{"prompt", "a"}, {"stop", std::string(1000, 'b')}};
  client_->send(request);
  replica_->next_job();
  EXPECT_TRUE(is_error(client_->ask(request), "overloaded", "--max-request-memory"));
}

std::string mutated_request(std::mt19937& random) {
  static const json kValid =
      R"({"prompt": "hé", "max_new_tokens": 3, "do_sample": true, "top_p": 0.5, "seed": 1,
    "stop": ["a"], "bad_words_ids": [[1, 2]], "logit_bias": {"3": 1}, "eos_token_id": [4], "logprobs": true,
    "top_logprobs": 2, "truncate": 2, "min_length": 1, "num_return_sequences": 2, "temperature": 2})"_json;
  static const json kValues = R"([null, true, 0, -1, 1e308, 1e-320, 2147483648, 18446744073709551615,
    -9223372036854775808, "", "\u0000", [], [[]], [null], {}, {"": {}}])"_json;
  json request = kValid;
  if (random() % 2 == 0) {
    *std::next(request.begin(), static_cast<int>(random() % request.size())) =
        kValues[random() % kValues.size()];
    return request.dump();
  }
  std::string text = request.dump();
  text[random() % text.size()] = static_cast<char>(random());
  return random() % 4 == 0 ? text.substr(0, random() % text.size()) : text;
}

TEST_F(Unruly, MutatedRequestsEachEndOnceBesideAnIntactStream) {
  start();
  client_->send({{"prompt", "p"}, {"stream", true}});
  const wire::Job stream = replica_->next_job();
  RawClient vandal(coordinator_->client_endpoint());
  std::mt19937 random(3);
  size_t refused = 0;
  for (int round = 0; round < 100; ++round) {
    for (int index = 0; index < 100; ++index) vandal.socket().send(mutated_request(random));
    replica_->send({.id = stream.id, .outputs = {{.tokens = {round}}}});
    for (const json& reply : vandal.replies_so_far()) {
      ASSERT_TRUE(is_error(reply, "invalid_request"));
      ++refused;
    }
    EXPECT_EQ(client_->receive()["token_ids"], json::array({round}));
  }
  const size_t accepted = client_->status()["replicas"][0]["running"].get<size_t>() - 1;
  EXPECT_GT(accepted, 0);
  EXPECT_EQ(refused + accepted, 10'000);
}

class NeverReading : public CoordinatorTest {
 protected:
  // Streams far more than the sockets can buffer, and expects the coordinator to cut the client off.
  void expect_cut_off(const std::string& flag) {
    options_.client_endpoint = "ipc://" + (folder_.path() / "clients").string();
    start();
    client_->send({{"id", std::string(4000, 'a')}, {"prompt", "p"}, {"stream", true}});
    const wire::Job job = replica_->next_job();
    for (int index = 0; index < 900; ++index) replica_->send({.id = job.id, .outputs = {{.tokens = {'x'}}}});
    EXPECT_THAT(replica_->next<wire::CancelJobs>().ids, ElementsAre(job.id));
    EXPECT_EQ(RawClient(coordinator_->client_endpoint()).status()["replicas"][0]["running"], 0);

    json reply = client_->receive();
    while (reply["type"] == "delta") reply = client_->receive();
    EXPECT_TRUE(is_error(reply, "overloaded", flag));
    EXPECT_TRUE(client_->replies_so_far().empty());
  }
};

TEST_F(NeverReading, IsCutOffAtItsOwnLimit) {
  options_.limits.unread_client_bytes = 1 << 20;
  expect_cut_off("--max-unread-per-client");
}

TEST_F(NeverReading, IsCutOffAtTheCommonLimit) {
  options_.limits.unread_bytes = 1 << 20;
  expect_cut_off("(--max-unread)");
}

TEST_F(NeverReading, IsCutOffWhenStalled) {
  options_.limits.stall_seconds = 1;
  expect_cut_off("--stall-timeout");
}

TEST_F(NeverReading, AFloodOfShortRepliesIsDiscardedWithANotice) {
  options_.limits.unread_client_bytes = 1 << 18;
  options_.client_endpoint = "ipc://" + (folder_.path() / "clients").string();
  start();
  for (int index = 0; index < 20'000; ++index) client_->socket().send("{}");
  client_->send({{"prompt", "last"}});
  replica_->next_job();
  const std::vector<json> replies = client_->replies_so_far();
  EXPECT_LT(replies.size(), 15'000);
  EXPECT_TRUE(std::ranges::any_of(
      replies, [](const json& reply) { return bool(is_error(reply, "overloaded", "discarded")); }));
}

class Leaving : public CoordinatorTest, public testing::WithParamInterface<bool> {
 protected:
  Leaving() {
    if (GetParam()) options_.client_endpoint = "ipc://" + (folder_.path() / "clients").string();
  }
};

INSTANTIATE_TEST_SUITE_P(TcpAndIpc, Leaving, testing::Bool());

TEST_P(Leaving, FreesAnUnstreamedRequest) {
  start();
  client_.emplace(coordinator_->client_endpoint(), ZMQ_REQ).send({{"prompt", "p"}});
  const wire::Job job = replica_->next_job();
  client_.reset();
  EXPECT_THAT(replica_->next<wire::CancelJobs>().ids, ElementsAre(job.id));
}

// Each client that stays is likely to get the descriptor of the one that has just sent and left.
TEST_P(Leaving, FreesOnlyItsOwnQueuedRequestsWhenDescriptorsAreReused) {
  start_loading();
  std::vector<RawClient> stayers;
  for (int round = 0; round < 30; ++round) {
    {
      RawClient leaver(coordinator_->client_endpoint());
      leaver.socket().flush_on_close(std::chrono::seconds(30));
      for (int index = 0; index < 40; ++index) leaver.send({{"prompt", "gone"}});
    }
    stayers.emplace_back(coordinator_->client_endpoint()).send({{"prompt", "here"}});
  }
  for (RawClient& stayer : stayers) EXPECT_TRUE(stayer.replies_so_far().empty());
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(3);
  while (client_->status()["waiting"] != stayers.size() && std::chrono::steady_clock::now() < deadline)
    continue;

  replica_->become_ready();
  const auto jobs = replica_->next<wire::SubmitJobs>().jobs;
  EXPECT_EQ(jobs.size(), stayers.size());
  for (const wire::Job& job : jobs) EXPECT_EQ(job.prompt, tokens_of("here"));
}

TEST_P(Leaving, AReusedRoutingIdStartsAfresh) {
  start();
  const json request = {{"id", "a"}, {"prompt", "p"}};
  client_.emplace(coordinator_->client_endpoint(), ZMQ_DEALER, "me").send(request);
  replica_->next_job();
  client_.emplace(coordinator_->client_endpoint(), ZMQ_DEALER, "me").send(request);
  replica_->finish(replica_->next_job(), "second");
  EXPECT_EQ(client_->receive()["outputs"][0]["text"], "second");
  EXPECT_EQ(client_->status()["replicas"][0]["running"], 0);
}

}  // namespace
}  // namespace shardwise::coordinator
