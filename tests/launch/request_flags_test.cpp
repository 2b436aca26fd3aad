#include "launch/commands/request_flags.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace shardwise::launch {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::ThrowsMessage;

json request_of(const std::vector<std::pair<std::string_view, std::string>>& values) {
  std::vector<GenerationFlag> flags;
  for (const auto& [name, value] : values) {
    const auto fields = coordinator::request_fields();
    flags.push_back({&*std::ranges::find(fields, name, &coordinator::RequestField::name), value});
  }
  return build_request("Hi", flags);
}

TEST(RequestFlags, EachKindBecomesItsJson) {
  const json request = request_of({{"seed", "18446744073709551615"},
                                   {"temperature", ".5"},
                                   {"do_sample", "false"},
                                   {"stop", "[1]"},
                                   {"stop", "true"},
                                   {"eos_token_id", "2"},
                                   {"eos_token_id", "7"},
                                   {"bad_words_ids", "[[1], [2, 3]]"},
                                   {"logit_bias", R"({"5": -1.5})"},
                                   {"truncate", "12"},
                                   {"early_stopping", "never"}});
  EXPECT_EQ(request, json::parse(R"({
    "prompt": "Hi", "seed": 18446744073709551615, "temperature": 0.5, "do_sample": false,
    "stop": ["[1]", "true"], "eos_token_id": [2, 7], "bad_words_ids": [[1], [2, 3]],
    "logit_bias": {"5": -1.5}, "truncate": 12, "early_stopping": "never"})"));
}

TEST(RequestFlags, ErrorsNameTheFlag) {
  const auto refuses = [](const char* text) { return ThrowsMessage<UsageError>(HasSubstr(text)); };
  EXPECT_THAT([] { request_of({{"top_k", "many"}}); }, refuses("--top-k: expected an integer"));
  EXPECT_THAT([] { request_of({{"stop", "\xff"}}); }, refuses("--stop: the text is not valid UTF-8"));
  EXPECT_THAT([] { request_of({{"logit_bias", "5=1"}}); }, refuses("--logit-bias: expected JSON"));
  EXPECT_THAT([] { request_of({{"bad_words_ids", std::string(100000, '[')}}); }, refuses("nested"));
  EXPECT_THAT([] { request_of({{"do_sample", "true"}, {"do_sample", "false"}}); }, refuses("opposite"));
}

TEST(RequestFlags, OnlyWhatNoModelWouldTakeIsAUsageError) {
  const auto check = [](const char* request) { check_without_model(json::parse(request), Settings()); };
  EXPECT_NO_THROW(check(R"({"num_return_sequences": 500})"));
  EXPECT_NO_THROW(check(R"({"num_return_sequences": 3, "do_sample": false})"));
  EXPECT_NO_THROW(check(R"({"num_return_sequences": 5, "num_beam_groups": 2})"));
  EXPECT_THROW(check(R"({"num_return_sequences": 3, "num_beams": 2})"), UsageError);
  EXPECT_THROW(check(R"({"num_beams": 5, "num_beam_groups": 2})"), UsageError);
}

}  // namespace
}  // namespace shardwise::launch
