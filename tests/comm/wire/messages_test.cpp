#include "comm/wire/messages.h"

#include <gmock/gmock.h>

#include <random>

#include "comm/wire/archive.h"

namespace shardwise::wire {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

CoordinatorMessage some_jobs() {
  const Decoding decoding{.max_new_tokens = 9,
                          .do_sample = true,
                          .seed = UINT64_MAX,
                          .top_p = 0.5F,
                          .bad_words = {{1}, {2, 3}},
                          .logit_bias = {{4, -1.5F}},
                          .forced_bos_token = 6,
                          .top_logprobs = 2};
  return SubmitJobs{
      {{.id = 7, .prompt = {1, 2, 3}, .decoding = decoding, .wants_partial_output = true}, {.id = 8}}};
}

LeaderMessage some_updates() {
  const OutputUpdate output{.index = 1,
                            .tokens = {5},
                            .logprobs = {{-0.25F}, {{{5, -0.25F}}}},
                            .finish_reason = FinishReason::kStop};
  return JobUpdates{{{.id = 7, .outputs = {output}, .cached_tokens = 16},
                     {.id = 8, .failure = JobFailure{true, "too long"}}}};
}

LeaderMessage some_report() {
  return ReplicaReport{.instance = 3,
                       .state = ReplicaState::kReady,
                       .ranks = {{.host = "node", .kv_bytes = 99}},
                       .load = {.preemptions = 4}};
}

TEST(Messages, JobsArriveAsSent) {
  const auto jobs = std::get<SubmitJobs>(decode_coordinator_message(encode(some_jobs()))).jobs;
  ASSERT_EQ(jobs.size(), 2);
  EXPECT_THAT(jobs[0].prompt, ElementsAre(1, 2, 3));
  EXPECT_TRUE(jobs[0].wants_partial_output);
  const Decoding& decoding = jobs[0].decoding;
  EXPECT_EQ(decoding.seed, UINT64_MAX);
  EXPECT_THAT(decoding.bad_words, ElementsAre(ElementsAre(1), ElementsAre(2, 3)));
  EXPECT_EQ(decoding.logit_bias.at(0).bias, -1.5F);
  EXPECT_EQ(decoding.forced_bos_token, 6);
  EXPECT_EQ(decoding.top_logprobs, 2);
  EXPECT_EQ(jobs[1].decoding.forced_bos_token, std::nullopt);
}

TEST(Messages, UpdatesAndReportsArriveAsSent) {
  const auto updates = std::get<JobUpdates>(decode_leader_message(encode(some_updates()))).updates;
  EXPECT_EQ(updates.at(0).outputs.at(0).logprobs.best.at(0).at(0).logprob, -0.25F);
  EXPECT_EQ(updates.at(0).outputs.at(0).finish_reason, FinishReason::kStop);
  EXPECT_EQ(updates.at(1).failure->message, "too long");

  const auto report = std::get<ReplicaReport>(decode_leader_message(encode(some_report())));
  EXPECT_EQ(report.ranks.at(0).kv_bytes, 99);
  EXPECT_EQ(report.load.preemptions, 4);
}

TEST(Messages, AnotherVersionOrProtocolIsNamed) {
  std::string frame = encode(some_report());
  frame[2] = 77;
  EXPECT_THAT([&] { decode_leader_message(frame); }, ThrowsMessage<VersionMismatch>(HasSubstr("version 77")));
  EXPECT_THAT([] { decode_leader_message(R"({"type": "status"})"); },
              ThrowsMessage<std::runtime_error>(HasSubstr("not in the protocol")));
}

TEST(Messages, ACutOrPaddedFrameIsRefused) {
  const std::string frame = encode(some_jobs());
  for (size_t size = 0; size < frame.size(); ++size) {
    EXPECT_THROW(decode_coordinator_message(frame.substr(0, size)), std::runtime_error) << size;
  }
  EXPECT_THROW(decode_coordinator_message(frame + '\0'), std::runtime_error);
}

TEST(Messages, AFalseCountIsRefusedWithoutAllocating) {
  const std::string count = to_bytes(UINT32_MAX);
  EXPECT_THROW(from_bytes<std::vector<std::vector<double>>>(count + count), std::runtime_error);
  EXPECT_THROW(from_bytes<std::vector<std::string>>(count + count), std::runtime_error);
}

template <class Message>
void expect_mutants_decode_or_throw(const Message& original, Message (*decode)(std::string_view)) {
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string frame = encode(original);
    for (int edit = 0; edit <= round % 3; ++edit)
      frame[random() % frame.size()] = static_cast<char>(random());
    try {
      const Message mutant = decode(frame);
      EXPECT_EQ(encode(mutant).size(), frame.size());
    } catch (const std::runtime_error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

TEST(Messages, MutatedFramesDecodeOrThrow) {
  expect_mutants_decode_or_throw(some_jobs(), decode_coordinator_message);
  expect_mutants_decode_or_throw(some_updates(), decode_leader_message);
  expect_mutants_decode_or_throw(some_report(), decode_leader_message);
}

}  // namespace
}  // namespace shardwise::wire
