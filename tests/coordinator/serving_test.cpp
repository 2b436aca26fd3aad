// What one well-behaved client sees.
#include <cmath>

#include "tests/coordinator/harness.h"

namespace shardwise::coordinator {
namespace {

using testing::ElementsAre;
using wire::FinishReason;
using Serving = CoordinatorTest;

TEST_F(Serving, StreamsDeltasThenOneDone) {
  start();
  client_->send({{"id", "a"}, {"prompt", "hi"}, {"stream", true}});
  const wire::Job job = replica_->next_job();
  EXPECT_TRUE(job.wants_partial_output);
  EXPECT_EQ(job.decoding.max_new_tokens, kContextLength - 2);
  replica_->send({.id = job.id, .outputs = {{.tokens = {'"', 0xC3}}}, .cached_tokens = 1});
  replica_->send({.id = job.id,
                  .outputs = {{.tokens = {0xA9, kEndToken}, .finish_reason = FinishReason::kStop}},
                  .cached_tokens = 1,
                  .finished = true});
  EXPECT_EQ(client_->receive(),
            R"({"id": "a", "type": "delta", "index": 0, "text": "\"", "token_ids": [34, 195]})"_json);
  EXPECT_EQ(client_->receive(),
            R"({"id": "a", "type": "delta", "index": 0, "text": "é", "token_ids": [169, 256]})"_json);
  EXPECT_EQ(client_->receive(), R"({"id": "a", "type": "done",
    "outputs": [{"text": "\"é", "token_ids": [34, 195, 169, 256], "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 2, "completion_tokens": 4, "cached_tokens": 1}})"_json);
}

TEST_F(Serving, AnswersEachKindOfSocketInItsOwnFraming) {
  start();
  const json request = {{"type", "tokenize"}, {"prompt", "a"}};
  const json reply = {{"type", "tokens"}, {"token_ids", {97}}};
  RawClient req(coordinator_->client_endpoint(), ZMQ_REQ);
  EXPECT_EQ(req.ask(request), reply);
  EXPECT_TRUE(is_error(req.ask({{"prompt", "a"}, {"stream", true}}), "invalid_request", "DEALER"));
  req.socket().set_option(ZMQ_REQ_CORRELATE, 1);
  EXPECT_EQ(req.ask(request), reply);

  client_->socket().send("", /*more_follow=*/true);
  client_->send(request);
  wire::wait({&client_->socket()}, nullptr, std::chrono::seconds(30));
  EXPECT_EQ(client_->socket().receive(), "");
  EXPECT_EQ(client_->receive(), reply);

  client_->socket().send("one", /*more_follow=*/true);
  EXPECT_TRUE(is_error(client_->ask(request), "invalid_request", "one frame"));
}

TEST_F(Serving, AStopStringCutsAtItsLastTokenHoweverTokensAreBatched) {
  start();
  const std::string text = "abSTcSTOPxyz";
  for (const bool stream : {false, true}) {
    for (size_t batch = 1; batch <= text.size(); ++batch) {
      client_->send({{"prompt", "p"}, {"stop", "STOP"}, {"logprobs", true}, {"stream", stream}});
      const wire::Job job = replica_->next_job();
      for (size_t first = 0; first < text.size(); first += batch) {
        const std::vector<int32_t> tokens = tokens_of(text.substr(first, batch));
        replica_->send(
            {.id = job.id, .outputs = {{.tokens = tokens, .logprobs = {std::vector(tokens.size(), -1.0F)}}}});
      }
      std::string streamed;
      json reply;
      while ((reply = client_->receive())["type"] == "delta") streamed += reply["text"];
      const json expected = {{"text", "abSTc"},
                             {"token_ids", tokens_of("abSTcSTOP")},
                             {"logprobs", std::vector(9, -1.0)},
                             {"finish_reason", "stop"}};
      EXPECT_EQ(reply["outputs"][0], expected);
      EXPECT_EQ(streamed, stream ? "abSTc" : "");
      EXPECT_THAT(replica_->next<wire::CancelJobs>().ids, ElementsAre(job.id));
    }
  }
}

TEST_F(Serving, AStopStringEndsOnlyItsOwnOutput) {
  start();
  client_->send({{"prompt", "p"}, {"stop", "!"}, {"do_sample", true}, {"num_return_sequences", 2}});
  const wire::Job job = replica_->next_job();
  replica_->send({.id = job.id, .outputs = {{.index = 1, .tokens = tokens_of("a!")}}});
  EXPECT_EQ(replica_->next<wire::StopOutput>().index, 1);
  replica_->send(
      {.id = job.id, .outputs = {{.index = 1, .tokens = {'b'}, .finish_reason = FinishReason::kStop}}});
  replica_->finish(job, "cd");
  EXPECT_EQ(client_->receive()["outputs"],
            R"([{"text": "cd", "token_ids": [99, 100], "finish_reason": "length"},
    {"text": "a", "token_ids": [97, 33], "finish_reason": "stop"}])"_json);
}

TEST_F(Serving, NonFiniteLogprobsStayValidJson) {
  start();
  client_->send({{"prompt", "abc"}, {"max_new_tokens", 0}, {"prompt_logprobs", true}, {"top_logprobs", 1}});
  const wire::JobId id = replica_->next_job().id;
  replica_->send({.id = id, .prompt_logprobs = {{-INFINITY}, {{{7, -0.5F}}}}});
  replica_->send({.id = id,
                  .outputs = {{.finish_reason = FinishReason::kLength}},
                  .prompt_logprobs = {{NAN}, {{{8, 0}}}},
                  .finished = true});
  const json reply = client_->receive();
  EXPECT_EQ(reply["prompt_logprobs"], "[-3.4028235e38, null]"_json);
  EXPECT_EQ(reply["prompt_top_logprobs"],
            R"([[{"token_id": 7, "logprob": -0.5}], [{"token_id": 8, "logprob": 0}]])"_json);
}

TEST_F(Serving, CancelEndsOnlyTheSendersRequest) {
  start();
  const json request = {{"id", "a"}, {"prompt", "p"}};
  const json cancel = {{"type", "cancel"}, {"id", "a"}};
  client_->send(request);
  const wire::Job job = replica_->next_job();
  EXPECT_TRUE(is_error(client_->ask(request), "invalid_request", "already in use"));

  RawClient stranger(coordinator_->client_endpoint());
  stranger.send(cancel);
  EXPECT_EQ(stranger.status()["replicas"][0]["running"], 1);

  EXPECT_TRUE(is_error(client_->ask(cancel), "cancelled"));
  EXPECT_THAT(replica_->next<wire::CancelJobs>().ids, ElementsAre(job.id));
  replica_->finish(job, "late");
  replica_->become_ready();
  EXPECT_EQ(client_->status()["replicas"][0]["running"], 0);
}

TEST_F(Serving, LargeRequestsKeepTheirOrderAndCanBeCancelledAtOnce) {
  start();
  const std::string large(500'000, 'a');
  client_->send({{"id", "a"}, {"prompt", large}, {"truncate", true}});
  EXPECT_TRUE(is_error(client_->ask({{"type", "cancel"}, {"id", "a"}}), "cancelled"));

  client_->send({{"type", "tokenize"}, {"prompt", large}, {"truncate", 1}});
  client_->send({{"type", "tokenize"}, {"prompt", "b"}});
  EXPECT_EQ(client_->receive()["token_ids"][0], 'a');
  EXPECT_EQ(client_->receive()["token_ids"][0], 'b');
}

TEST_F(Serving, RequestsWaitForAReplicaUntilTheirTimeout) {
  start_loading();
  client_->send({{"prompt", "first"}});
  client_->send({{"prompt", "second"}});
  EXPECT_TRUE(is_error(client_->ask({{"prompt", "p"}, {"timeout", 0.05}}), "timeout"));
  const json status = client_->status();
  EXPECT_EQ(status["ready"], false);
  EXPECT_EQ(status["waiting"], 2);

  replica_->become_ready();
  const auto jobs = replica_->next<wire::SubmitJobs>().jobs;
  ASSERT_EQ(jobs.size(), 2);
  EXPECT_EQ(jobs[0].prompt, tokens_of("first"));
}

TEST_F(Serving, AJobsFailureIsItsRequestsError) {
  start();
  client_->send({{"prompt", "p"}});
  replica_->send({.id = replica_->next_job().id, .failure = wire::JobFailure{false, "a logit is NaN \xFF"}});
  EXPECT_TRUE(is_error(client_->receive(), "internal", "a logit is NaN"));
  client_->send({{"prompt", "p"}});
  replica_->send({.id = replica_->next_job().id, .outputs = {{.index = 5}}});
  EXPECT_TRUE(is_error(client_->receive(), "internal"));
}

TEST_F(Serving, DrainFinishesWhatRunsAndRefusesTheRest) {
  start();
  client_->send({{"prompt", "p"}});
  const wire::Job job = replica_->next_job();
  coordinator_->drain();
  while (client_->status()["ready"] == true) continue;
  EXPECT_EQ(client_->status()["replicas"][0]["state"], "draining");
  EXPECT_TRUE(is_error(client_->ask({{"prompt", "p"}}), "unavailable"));
  replica_->finish(job, "ok");
  running_.get();
  coordinator_.reset();
  EXPECT_EQ(client_->receive()["type"], "done");
  EXPECT_EQ(replica_->next<wire::Shutdown>().refusal, "");
}

TEST_F(Serving, DrainGivesUpAtItsLimit) {
  options_.limits.drain_seconds = 0;
  start();
  client_->send({{"prompt", "p"}});
  replica_->next_job();
  coordinator_->drain();
  EXPECT_TRUE(is_error(client_->receive(), "unavailable", "--drain-timeout"));
}

TEST_F(Serving, AbortGivesItsReason) {
  start();
  client_->send({{"prompt", "p"}});
  replica_->next_job();
  coordinator_->abort("mpirun exited");
  EXPECT_TRUE(is_error(client_->receive(), "unavailable", "mpirun exited"));
}

}  // namespace
}  // namespace shardwise::coordinator
