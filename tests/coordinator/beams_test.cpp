// The settings and the replies of a beam search.
#include "tests/coordinator/request_fixture.h"

namespace shardwise::coordinator {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;
using wire::EarlyStopping;
using wire::FinishReason;
using BeamRequest = RequestTest;
using BeamServing = CoordinatorTest;

constexpr wire::Room kTenBlocks{.longest_sequence = 160, .blocks = 10, .block_tokens = 16};

TEST_F(BeamRequest, TheModelsSettingsYieldToTheRequests) {
  set_defaults(R"("num_beams": 4, "length_penalty": 2.0, "early_stopping": true)");
  const wire::Decoding own = decoding("");
  EXPECT_EQ(std::tuple(own.num_beams, own.length_penalty, own.early_stopping),
            std::tuple(4, 2.0F, EarlyStopping::kTrue));
  EXPECT_EQ(decoding(R"("early_stopping": "never")").early_stopping, EarlyStopping::kNever);
  EXPECT_EQ(decoding(R"("early_stopping": false)").early_stopping, EarlyStopping::kFalse);
  EXPECT_EQ(decoding(R"("length_penalty": -0.5)").length_penalty, -0.5F);
  EXPECT_EQ(decoding(R"("num_beams": 1)").num_beams, 1);
  EXPECT_EQ(job(R"("num_return_sequences": 4)").output_count, 4);
  EXPECT_TRUE(decoding(R"("do_sample": true)").do_sample);
  EXPECT_THAT(refusal(R"("stop": "a")"),
              HasSubstr("num_beams (from the model's generation_config.json) is 4"));
}

TEST_F(BeamRequest, FinishedGroupsChooseThePadTokenOrElseTheFirstEndToken) {
  const std::string groups = R"("num_beams": 6, "num_beam_groups": 3, "diversity_penalty": 2)";
  set_defaults(R"("eos_token_id": [9, 7])");
  const wire::Decoding rules = decoding(groups);
  EXPECT_EQ(std::tuple(rules.num_beam_groups, rules.diversity_penalty), std::tuple(3, 2.0F));
  EXPECT_EQ(rules.pad_token, 9);
  set_defaults(R"("eos_token_id": [9, 7], "pad_token_id": 0)");
  EXPECT_EQ(decoding(groups).pad_token, 0);
}

TEST_F(BeamRequest, ARefusalNamesItsCause) {
  const std::pair<const char*, const char*> cases[] = {
      {R"("num_beams": 0)", "at least 1"},
      {R"("num_beams": 129)", "128 (--max-beams)"},
      {R"("num_beams": 2, "num_return_sequences": 3)", "may not exceed num_beams"},
      {R"("num_beams": 2, "num_return_sequences": 3, "do_sample": true)", "may not exceed num_beams"},
      {R"("num_beams": 2, "stop": "a")", "stop cannot be used with beam search"},
      {R"("num_beams": 2, "early_stopping": "always")", "never"},
      {R"("num_beam_groups": 2, "diversity_penalty": 1)", "needs num_beams"},
      {R"("num_beams": 4, "num_beam_groups": 3, "diversity_penalty": 1)", "must divide"},
      {R"("num_beams": 4, "num_beam_groups": 2)", "diversity_penalty must be above 0"},
      {R"("num_beams": 4, "num_beam_groups": 2, "diversity_penalty": 1, "do_sample": true)", "do_sample"},
      {R"("num_beams": 4, "diversity_penalty": 1)", "needs num_beam_groups"},
  };
  for (const auto& [fields, cause] : cases) EXPECT_THAT(refusal(fields), HasSubstr(cause)) << fields;
}

TEST_F(BeamRequest, RenormalisationIsAppliedExceptToGroups) {
  set_defaults(R"("renormalize_logits": true, "num_beams": 4, "pad_token_id": 5, "bad_words_ids": [[5]])");
  EXPECT_TRUE(decoding("").renormalize_logits);
  EXPECT_THAT(refusal(R"("num_beam_groups": 2, "diversity_penalty": 1)"), HasSubstr("renormalize_logits"));
}

TEST_F(BeamRequest, OnlyAnUnrequestedLengthShrinksToWhatTheCacheHoldsOfEveryBeam) {
  // The prompt fills two blocks, and each beam gets two of the other eight.
  const std::string four_beams = prompt_of(40) + R"(, "num_beams": 4)";
  EXPECT_EQ(job(four_beams, kTenBlocks).decoding.max_new_tokens, 24);
  EXPECT_THAT([&] { job(four_beams + R"(, "max_new_tokens": 25)", kTenBlocks); },
              ThrowsMessage<RequestError>(AllOf(HasSubstr("65"), HasSubstr("64"), HasSubstr("4 beams"))));
  const std::string truncated =
      prompt_of(500) + R"(, "num_beams": 4, "max_new_tokens": 10, "truncate": true)";
  EXPECT_EQ(job(truncated, kTenBlocks).prompt.size(), 102);

  limits_.output_tokens = 100;
  EXPECT_EQ(decoding(R"("num_beams": 10)").max_new_tokens, 10);
}

TEST_F(BeamServing, BeamsComeOnlyInDoneWithTheirScores) {
  start();
  client_->send({{"prompt", "p"}, {"num_beams", 3}, {"num_return_sequences", 2}, {"stream", true}});
  const wire::Job job = replica_->next_job();
  EXPECT_FALSE(job.wants_partial_output);
  replica_->send(
      {.id = job.id,
       .outputs = {{.tokens = {'a', kEndToken}, .finish_reason = FinishReason::kStop, .score = -0.5F},
                   {.index = 1, .tokens = {'b'}, .finish_reason = FinishReason::kLength, .score = -2}},
       .finished = true});
  EXPECT_EQ(client_->receive()["outputs"], R"([
    {"text": "a", "token_ids": [97, 256], "finish_reason": "stop", "score": -0.5},
    {"text": "b", "token_ids": [98], "finish_reason": "length", "score": -2.0}])"_json);
}

TEST_F(BeamServing, ALengthIsCheckedAgainstTheReplicasCache) {
  start_loading();
  replica_->report.block_tokens = kTenBlocks.block_tokens;
  replica_->report.load.blocks = kTenBlocks.blocks;
  replica_->become_ready();
  EXPECT_TRUE(is_error(client_->ask({{"prompt", "p"}, {"num_beams", 5}, {"max_length", 33}}),
                       "invalid_request", "--kv-memory"));
  client_->send({{"prompt", "p"}, {"num_beams", 5}});
  EXPECT_EQ(replica_->next_job().decoding.max_new_tokens, 31);
}

}  // namespace
}  // namespace shardwise::coordinator
