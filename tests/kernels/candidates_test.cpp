#include <cmath>

#include "kernels/cuda/layout/gpu_layout.h"
#include "tests/kernels/op_fixture.h"

namespace shardwise::kernels {
namespace {

constexpr int32_t kFirstToken = 1000;

// With one input feature of weight 1 per output row, the test chooses every logit exactly.
class CandidatesTest : public OpTest {
 protected:
  Answers ask(const Table& logits, const Questions& questions) {
    const auto rows = static_cast<int32_t>(logits.size());
    const auto tokens = static_cast<int32_t>(logits.front().size());
    Table head(tokens, Vector(rows));
    Table identity(rows, Vector(rows));
    for (int32_t row = 0; row < rows; ++row) {
      identity[row][row] = 1;
      for (int32_t token = 0; token < tokens; ++token) head[token][row] = logits[row][token];
    }
    op_ = {.input = add_buffer(rows, activation_type()),
           .head = add_matrix(head),
           .held = {kFirstToken, kFirstToken + tokens}};
    load();
    write(op_.input, identity);
    return run({op_}, plain_batch(rows), questions);
  }

  void expect_right(const Table& logits, const Questions& questions) {
    const Answers answers = ask(logits, questions);
    ASSERT_EQ(answers.answers.size(), questions.queries.size());
    for (size_t index = 0; index < questions.queries.size(); ++index) {
      SCOPED_TRACE(testing::Message() << "query " << index);
      const Query& query = questions.queries[index];
      const Answer& answer = answers.answers[index];
      const Vector& row = logits[query.output];
      const reference::Ranking expected = reference::rank(row, kFirstToken, query, questions);
      ASSERT_TRUE(answer.finite);
      EXPECT_EQ(answer.probe_logit,
                op_.held.contains(query.probe_token) ? row[query.probe_token - kFirstToken] : 0);
      if (query.wants_log_sum && answer.log_sum != expected.log_sum) {
        EXPECT_NEAR(answer.log_sum, expected.log_sum, 1e-4);
      }
      ASSERT_EQ(answer.candidate_count, std::ssize(expected.best));
      for (int32_t place = 0; place < answer.candidate_count; ++place) {
        const Candidate& found = answers.candidates_of(answer)[place];
        ASSERT_EQ(found.token, expected.best[place].token) << "place " << place;
        ASSERT_NEAR(found.score, expected.best[place].score, 1e-4);
        ASSERT_EQ(found.logit, expected.best[place].logit);
      }
    }
  }

  TopCandidates op_;
};

INSTANTIATE_TEST_SUITE_P(Backends, CandidatesTest, testing::ValuesIn(backend_cases()),
                         testing::PrintToStringParamName());

TEST_P(CandidatesTest, MatchTheReferenceOverManyOutputs) {
  constexpr int32_t kOutputs = 160, kTokens = 1203;
  Questions questions;
  for (int32_t output = 0; output < kOutputs; output += static_cast<int32_t>(random_() % 5)) {
    Query& query = questions.queries.emplace_back(
        Query{.output = output,
              .candidate_count = std::array{0, 1, 5, 54, 400, 5000}[random_() % 6],
              .first_edit = static_cast<int32_t>(questions.edits.size()),
              .edit_count = static_cast<int32_t>(random_() % 3) * 20,
              .probe_token = static_cast<int32_t>(random_() % 3000) - 1,
              .temperature = std::array{1.0F, 0.5F, 2.0F}[random_() % 3],
              .wants_log_sum = random_() % 2 == 0,
              .noise_key = random_()});
    query.noisy = query.candidate_count <= 54 && random_() % 2 == 0;
    for (int32_t edit = 0; edit < query.edit_count; ++edit) {
      questions.edits.push_back(
          {.token = 900 + edit * 41, .bias = 1.5F, .penalty = 2, .offset = edit % 3 == 0 ? -INFINITY : 4.0F});
    }
  }
  expect_right(random_table(kOutputs, kTokens, precision(), 3), questions);
}

TEST_P(CandidatesTest, MatchTheReferenceOverMoreOutputsThanFitAtOnce) {
  constexpr int32_t kOutputs = cuda::kLogitRows + 30;
  Questions questions;
  for (int32_t output = 0; output < kOutputs; output += 5) {
    questions.queries.push_back({.output = output, .candidate_count = 2, .probe_token = kFirstToken + 3});
  }
  expect_right(random_table(kOutputs, 21, precision()), questions);
}

TEST_P(CandidatesTest, MatchTheReferenceOverALargeVocabulary) {
  constexpr int32_t kTokens = 3 * cuda::kSliceTokens + 5;
  Questions questions;
  // One whole slice is banned, and the tokens on either side of a seam are favoured.
  for (int32_t token = 0; token < cuda::kSliceTokens; ++token) {
    questions.edits.push_back({.token = kFirstToken + token, .offset = kBanned});
  }
  for (const int32_t token : {2 * cuda::kSliceTokens - 1, 2 * cuda::kSliceTokens, kTokens - 1}) {
    questions.edits.push_back({.token = kFirstToken + token, .bias = 16});
  }
  for (const int32_t count : {0, 1, 7, 300}) {
    for (const bool edited : {false, true}) {
      questions.queries.push_back({.output = count < 7 ? 0 : 1,
                                   .candidate_count = count,
                                   .edit_count = edited ? static_cast<int32_t>(questions.edits.size()) : 0,
                                   .probe_token = kFirstToken + kTokens - 1,
                                   .wants_log_sum = true,
                                   .noisy = count == 7,
                                   .noise_key = random_()});
    }
  }
  expect_right(random_table(2, kTokens, precision(), 3), questions);
}

// More than a backend's scratch holds.
TEST_P(CandidatesTest, ManyQueriesMayAskForEveryToken) {
  constexpr int32_t kOutputs = 18, kTokens = cuda::kSliceTokens + 9;
  Questions questions;
  for (int32_t output = 0; output < kOutputs; ++output) {
    questions.queries.push_back({.output = output, .candidate_count = output == 9 ? 2 : kTokens});
  }
  expect_right(random_table(kOutputs, kTokens, precision()), questions);
}

TEST_P(CandidatesTest, TiesGoToTheLowerToken) {
  expect_right({Vector(cuda::kSliceTokens + 700, 2.0)},
               {.queries = {{.candidate_count = 3, .wants_log_sum = true}}});
}

TEST_P(CandidatesTest, BannedTokensAreNeverCandidates) {
  Questions questions;
  for (int32_t token = 0; token < 3; ++token)
    questions.edits.push_back({.token = kFirstToken + token, .offset = -INFINITY});
  for (const int32_t bans : {2, 3}) {
    for (const bool noisy : {false, true}) {
      questions.queries.push_back(
          {.candidate_count = 3, .edit_count = bans, .wants_log_sum = true, .noisy = noisy});
    }
  }
  expect_right({{3, 2, 1}}, questions);
}

TEST_P(CandidatesTest, ARowThatIsNotFiniteSpoilsOnlyItself) {
  const Questions questions{
      .queries = {{.output = 0, .candidate_count = 1}, {.output = 1, .candidate_count = 1}}};
  ask({Vector(50, 1.0), Vector(50, 1.0)}, questions);
  for (const double poison : {NAN, INFINITY, -INFINITY}) {
    write(op_.input, {{poison, 0}, {0, 1}});
    const Answers answers = run({op_}, plain_batch(2), questions);
    EXPECT_FALSE(answers.answers[0].finite);
    EXPECT_TRUE(answers.answers[1].finite);
  }
}

}  // namespace
}  // namespace shardwise::kernels
