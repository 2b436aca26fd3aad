#include "coordinator/api/outline.h"
#include "tests/coordinator/request_fixture.h"

namespace shardwise::coordinator {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST_F(RequestTest, WithoutSettingsItIsGreedyUpToTheContext) {
  const wire::Job plain = job(R"("top_k": null, "messages": null)");
  EXPECT_EQ(plain.prompt, tokens_of("hello"));
  EXPECT_FALSE(plain.decoding.do_sample);
  EXPECT_EQ(plain.decoding.max_new_tokens, kContextLength - 5);
  EXPECT_THAT(plain.decoding.end_tokens, ElementsAre(kEndToken));
  EXPECT_EQ(job("", {64}).decoding.max_new_tokens, 59);
}

TEST_F(RequestTest, TheGenerationConfigReplacesTheConfigAndYieldsToTheRequest) {
  set_defaults(R"("do_sample": true, "temperature": 0.5, "top_p": 0.25, "suppress_tokens": [7, 9000],
                  "begin_suppress_tokens": [8], "forced_bos_token_id": 1, "forced_eos_token_id": 2)");
  const wire::Decoding rules = decoding(R"("top_p": 0.75, "temperature": null)");
  EXPECT_TRUE(rules.end_tokens.empty());
  EXPECT_TRUE(rules.do_sample);
  EXPECT_EQ(rules.temperature, 0.5F);
  EXPECT_EQ(rules.top_p, 0.75F);
  EXPECT_EQ(rules.top_k, 50);
  EXPECT_THAT(rules.suppress_tokens, ElementsAre(7));
  EXPECT_THAT(rules.begin_suppress_tokens, ElementsAre(8));
  EXPECT_EQ(rules.forced_bos_token, 1);
  EXPECT_THAT(rules.forced_end_tokens, ElementsAre(2));
  EXPECT_FALSE(decoding(R"("temperature": 0)").do_sample);
}

TEST_F(RequestTest, OnlyARequestsTemperatureTurnsSamplingOn) {
  set_defaults(R"("temperature": 0.9, "top_k": -1)");
  EXPECT_FALSE(decoding("").do_sample);
  EXPECT_TRUE(decoding(R"("temperature": 0.7, "top_k": 0)").do_sample);
  EXPECT_FALSE(decoding(R"("temperature": 0.7, "do_sample": false)").do_sample);
  EXPECT_THAT(refusal(R"("do_sample": true)"), HasSubstr("top_k (from the model's generation_config.json)"));
}

TEST_F(RequestTest, ASeedIsKeptOrDrawn) {
  EXPECT_EQ(decoding(R"("do_sample": true, "seed": 18446744073709551615)").seed, UINT64_MAX);
  EXPECT_NE(decoding(R"("do_sample": true)").seed, decoding(R"("do_sample": true)").seed);
}

TEST_F(RequestTest, LengthsCountAsInTransformers) {
  EXPECT_EQ(decoding(R"("max_length": 12)").max_new_tokens, 7);
  EXPECT_EQ(decoding(R"("max_length": 12, "max_new_tokens": 30)").max_new_tokens, 30);
  EXPECT_EQ(decoding(R"("min_length": 12)").min_new_tokens, 7);
  EXPECT_EQ(decoding(R"("min_length": 3)").min_new_tokens, 0);
  EXPECT_EQ(decoding(R"("min_length": 12, "min_new_tokens": 2)").min_new_tokens, 2);
  EXPECT_EQ(decoding(R"("min_new_tokens": 9, "max_new_tokens": 4)").min_new_tokens, 4);
}

TEST_F(RequestTest, OnlyAnUnrequestedLengthShrinksToFit) {
  set_defaults(R"("max_new_tokens": 5000)");
  EXPECT_EQ(decoding("").max_new_tokens, 995);
  EXPECT_EQ(decoding(R"("max_new_tokens": 995)").max_new_tokens, 995);
  EXPECT_THAT(refusal(R"("max_new_tokens": 996)"), AllOf(HasSubstr("1001"), HasSubstr("1000")));

  limits_.output_tokens = 100;
  EXPECT_EQ(decoding(R"("do_sample": true, "num_return_sequences": 8)").max_new_tokens, 12);
  EXPECT_THAT(refusal(R"("max_new_tokens": 101)"), HasSubstr("--max-output-tokens"));
}

TEST_F(RequestTest, ALongPromptIsRefusedOrTruncated) {
  EXPECT_THAT(refusal(prompt_of(1234)), AllOf(HasSubstr("1234"), HasSubstr("1000")));
  EXPECT_THAT(refusal(prompt_of(3 << 20)), HasSubstr("over 1048576 tokens"));
  EXPECT_EQ(job(prompt_of(1234) + R"(, "truncate": true)").prompt.size(), 999);
  EXPECT_EQ(job(prompt_of(1234) + R"(, "truncate": true, "max_new_tokens": 10)").prompt.size(), 990);
  EXPECT_EQ(job(prompt_of(1000) + R"(, "max_new_tokens": 0, "prompt_logprobs": true)").prompt.size(), 1000);
  EXPECT_EQ(job(R"("truncate": 2)").prompt, tokens_of("he"));
  EXPECT_EQ(std::get<TokenizedPrompt>(parse(R"("type": "tokenize", "truncate": 2)")).tokens, tokens_of("he"));
}

TEST(Truncation, KeepsTheFinalSpecialToken) {
  std::vector<int32_t> prompt = {1, 2, 3, 4, kEndToken};
  truncate_input({.trailing_special_tokens = 1}, 3, prompt);
  EXPECT_THAT(prompt, ElementsAre(1, 2, kEndToken));
}

TEST_F(RequestTest, ALoneEndTokenIsNeverABadWord) {
  EXPECT_THAT(decoding(R"("bad_words_ids": [[256], [1, 256]])").bad_words, ElementsAre(ElementsAre(1, 256)));
}

TEST_F(RequestTest, BeamSettingsWithoutBeamsAreHarmless) {
  EXPECT_EQ(job(R"("num_beams": 1, "length_penalty": 2.0, "early_stopping": "never", "num_beam_groups": 1)")
                .output_count,
            1);
}

TEST_F(RequestTest, AModelsRuleThatWeDoNotApplyIsNeverIgnored) {
  set_defaults(R"("typical_p": 0.5, "eta_cutoff": 0.0, "guidance_scale": null)");
  EXPECT_EQ(refusal(""), "not refused");
  EXPECT_THAT(refusal(R"("do_sample": true)"), HasSubstr("typical_p = 0.5"));
  set_defaults(R"("encoder_no_repeat_ngram_size": 3)");
  EXPECT_THAT(refusal(""), HasSubstr("encoder_no_repeat_ngram_size = 3"));
}

TEST_F(RequestTest, ABadGenerationConfigIsNamed) {
  set_defaults(R"("top_k": "many")");
  EXPECT_THAT([&] { parse(""); },
              ThrowsMessage<std::runtime_error>(HasSubstr("generation_config.json: top_k")));
}

TEST_F(RequestTest, ARefusalNamesItsCause) {
  limits_ = {.stop_strings = 2, .stop_string_bytes = 3, .bad_word_ids = 2};
  const std::pair<const char*, const char*> cases[] = {
      {R"("max_tokens": 3)", R"(did you mean "max_new_tokens")"},
      {R"("temprature": 1)", R"(did you mean "temperature")"},
      {R"("stop_strings": null)", R"(did you mean "stop")"},
      {R"("id": 5)", "id must be a string"},
      {R"("type": "generat")", "unknown type"},
      {R"("prompt": "")", "empty"},
      {R"("prompt": "\ud800")", "not valid JSON"},
      {R"("prompt": null)", "exactly one of"},
      {R"("input_ids": [1])", "exactly one of"},
      {R"("prompt": null, "input_ids": [[1]])", "flat list"},
      {R"("prompt": null, "input_ids": [300])", "outside the vocabulary"},
      {R"("messages": [])", "not supported yet"},
      {R"("adapter": "a")", "not supported yet"},
      {R"("max_new_tokens": 0)", "unless prompt_logprobs"},
      {R"("max_new_tokens": -1)", "max_new_tokens must be at least"},
      {R"("max_new_tokens": 2.5)", "must be an integer"},
      {R"("max_new_tokens": 99999999999)", "a sequence may have 1000"},
      {R"("max_length": 5)", "counts the prompt"},
      {R"("do_sample": 1)", "true or false"},
      {R"("do_sample": true, "temperature": 0)", "above 0"},
      {R"("temperature": -1)", "temperature must be between"},
      {R"("top_p": 1.5)", "top_p must be between 0 and 1"},
      {R"("repetition_penalty": 0)", "repetition_penalty"},
      {R"("num_return_sequences": 2)", "do_sample"},
      {R"("num_return_sequences": 1025, "do_sample": true)", "--max-samples"},
      {R"("bad_words_ids": [[]])", "empty list"},
      {R"("bad_words_ids": [[1, 2], [3]])", "--max-bad-word-ids"},
      {R"("logit_bias": {"a": 1})", "not a token id"},
      {R"("logit_bias": {"-1": 1})", "outside the vocabulary"},
      {R"("stop": "")", "empty string"},
      {R"("stop": "abcd")", "--max-stop-string-size"},
      {R"("stop": ["a", "b", "c"])", "--max-stop-strings"},
      {R"("top_logprobs": 2)", "needs logprobs"},
      {R"("top_logprobs": 257, "logprobs": true)", "--max-top-logprobs"},
      {R"("truncate": 0)", "positive count"},
      {R"("timeout": 0)", "above 0"},
  };
  for (const auto& [fields, cause] : cases) EXPECT_THAT(refusal(fields), HasSubstr(cause)) << fields;
}

TEST(Outline, ReadsOnlyTheTopLevelAndIgnoresText) {
  const Outline outline = outline_of(
      R"({"prompt": "[[[\"id\": \\", "a": {"id": "no"}, "\u0069d": "y\u0065s", "b": "type", "type": "cancel", )",
      {});
  EXPECT_EQ(outline.name, "yes");
  EXPECT_EQ(outline.type, MessageType::kCancel);
  EXPECT_EQ(outline.depth, 2);
}

}  // namespace
}  // namespace shardwise::coordinator
