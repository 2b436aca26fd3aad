#include "worker/merge_answers.h"

#include <gmock/gmock.h>

#include <cmath>

namespace shardwise::worker {
namespace {

using kernels::Answers;
using kernels::Candidate;
using testing::ElementsAre;
using testing::Field;

TEST(MergeAnswers, JoinsTheRanksPartsOfTheVocabulary) {
  const kernels::Questions questions{.queries = {{.candidate_count = 3}, {.candidate_count = 1}}};
  const std::vector<Answers> parts{
      {.answers = {{0, 2, std::log(2.0F), 0}, {2, 0, -INFINITY, 0}}, .candidates = {{4, 7}, {1, 5}}},
      {.answers = {{0, 0, -INFINITY, 0}, {0, 0, -INFINITY, 0, /*finite=*/false}}},
      {.answers = {{0, 3, std::log(6.0F), -1.5F}, {3, 0, -INFINITY, 0}},
       .candidates = {{20, 9}, {22, 5}, {21, 1}}}};
  const Answers merged = merge_answers(questions, parts);

  const auto token = [](int32_t id) { return Field(&Candidate::token, id); };
  EXPECT_THAT(merged.candidates, ElementsAre(token(20), token(4), token(1)));
  EXPECT_EQ(merged.answers[0].candidate_count, 3);
  EXPECT_FLOAT_EQ(merged.answers[0].log_sum, std::log(8.0F));
  EXPECT_EQ(merged.answers[0].probe_logit, -1.5F);
  EXPECT_TRUE(merged.answers[0].finite);
  EXPECT_EQ(merged.answers[1].log_sum, -INFINITY);
  EXPECT_FALSE(merged.answers[1].finite);
}

}  // namespace
}  // namespace shardwise::worker
