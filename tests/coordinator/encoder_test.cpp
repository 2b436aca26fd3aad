// Requests to a model that has an encoder, and to one that has no tokenizer.
#include "tests/coordinator/request_fixture.h"

namespace shardwise::coordinator {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using EncoderServing = CoordinatorTest;
using WithoutTokenizer = CoordinatorTest;

constexpr int32_t kSourceLength = 200;

class EncoderRequest : public RequestTest {
 protected:
  EncoderRequest() {
    model_.source_length = kSourceLength;
    folder_.write("config.json", R"({"eos_token_id": 256, "decoder_start_token_id": 7})");
  }
};

TEST_F(EncoderRequest, TheDecoderStartsWithItsStartTokenOrElseBosOrElsePad) {
  EXPECT_EQ(job("").source, tokens_of("hello"));
  EXPECT_THAT(job("").prompt, ElementsAre(7));
  set_defaults(R"("bos_token_id": 2, "pad_token_id": 3)");
  EXPECT_THAT(job("").prompt, ElementsAre(2));
  set_defaults(R"("pad_token_id": 3)");
  EXPECT_THAT(job("").prompt, ElementsAre(3));
  set_defaults("");
  EXPECT_THAT([&] { parse(""); }, ThrowsMessage<std::runtime_error>(HasSubstr("decoder_start_token_id")));
}

TEST_F(EncoderRequest, AnOldConfigForcesBosUnlessThereIsAGenerationConfig) {
  folder_.write("config.json", R"({"bos_token_id": 0, "force_bos_token_to_be_generated": true})");
  EXPECT_EQ(decoding("").forced_bos_token, 0);
  set_defaults(R"("bos_token_id": 0)");
  EXPECT_EQ(decoding("").forced_bos_token, std::nullopt);
}

TEST_F(EncoderRequest, LengthsCountTheStartTokenAndNotTheSource) {
  const wire::Decoding rules = decoding(prompt_of(100) + R"(, "max_length": 12, "min_length": 5)");
  EXPECT_EQ(rules.max_new_tokens, 11);
  EXPECT_EQ(rules.min_new_tokens, 4);
  EXPECT_EQ(decoding(prompt_of(kSourceLength)).max_new_tokens, kContextLength - 1);
  EXPECT_THAT(refusal(R"("max_length": 1)"), HasSubstr("start token"));
  EXPECT_THAT(refusal(R"("max_new_tokens": 1000)"), AllOf(HasSubstr("1000"), HasSubstr("999")));
}

TEST_F(EncoderRequest, ALongSourceIsRefusedOrTruncated) {
  EXPECT_THAT(refusal(prompt_of(201)), AllOf(HasSubstr("201"), HasSubstr("200")));
  const std::string truncated = prompt_of(900) + R"(, "truncate": true, "max_length": 20)";
  EXPECT_EQ(job(truncated).source.size(), kSourceLength);
  EXPECT_EQ(std::get<TokenizedPrompt>(parse(truncated + R"(, "type": "tokenize")")).tokens.size(),
            kSourceLength);
  EXPECT_THAT(job(R"("prompt": null, "input_ids": [1, 2, 3, 256], "truncate": 2)").source,
              ElementsAre(1, 256));
}

TEST_F(EncoderRequest, TheSourceSharesTheCacheWithTheOutput) {
  const wire::Room room{.longest_sequence = 160, .blocks = 10, .block_tokens = 16};
  EXPECT_EQ(job(prompt_of(100), room).decoding.max_new_tokens, 47);
  EXPECT_THAT([&] { job(prompt_of(150), room); },
              ThrowsMessage<RequestError>(AllOf(HasSubstr("150"), HasSubstr("160"))));
  EXPECT_EQ(job(prompt_of(150) + R"(, "truncate": true, "max_length": 32)", room).source.size(), 128);
}

TEST_F(EncoderRequest, PromptLogprobsAreRefused) {
  EXPECT_THAT(refusal(R"("prompt_logprobs": true)"), HasSubstr("prompt_logprobs"));
}

TEST_F(EncoderServing, UsageCountsTheSourceAndTextDoesNotContinueTheStartToken) {
  folder_.write("config.json", R"({"decoder_start_token_id": 195})");
  options_.model.source_length = kSourceLength;
  start();
  client_->send({{"prompt", "hello"}});
  replica_->finish(replica_->next_job(), "\xA9");
  const json reply = client_->receive();
  EXPECT_EQ(reply["usage"]["prompt_tokens"], 5);
  EXPECT_EQ(reply["outputs"][0]["text"], "\uFFFD");
}

TEST_F(WithoutTokenizer, IdsWorkAndTextIsRefused) {
  std::filesystem::remove(folder_.path() / "tokenizer.json");
  options_.load_tokenizer = false;
  start();
  EXPECT_TRUE(is_error(client_->ask({{"prompt", "a"}}), "invalid_request", "input_ids"));
  EXPECT_TRUE(is_error(client_->ask({{"input_ids", {1}}, {"stop", "a"}}), "invalid_request", "tokenizer"));
  client_->send({{"input_ids", {1}}});
  replica_->finish(replica_->next_job(), "ab");
  EXPECT_EQ(client_->receive()["outputs"],
            R"([{"text": "", "token_ids": [97, 98], "finish_reason": "length"}])"_json);
}

}  // namespace
}  // namespace shardwise::coordinator
