// What encoder-decoder models ask of the ops.
#include <numeric>

#include "tests/kernels/op_fixture.h"

namespace shardwise::kernels {
namespace {

constexpr int32_t kHeads = 2;
constexpr int32_t kHeadSize = 24;
constexpr int32_t kReach = 9;
constexpr float kScale = 0.25F;

// `part` is 0 for the query, 1 for the key and 2 for the value.
Vector head_of(const Vector& projections, int32_t part, int32_t head) {
  const auto first = projections.begin() + static_cast<std::ptrdiff_t>(part * kHeads + head) * kHeadSize;
  return {first, first + kHeadSize};
}

// `biases` is empty or [head][2 * kReach + 1].
Vector expected_row(const Vector& row, int32_t position, std::span<const Vector> seen, const Vector& biases) {
  Vector output;
  for (int32_t head = 0; head < kHeads; ++head) {
    Table keys, values;
    Vector bias;
    for (const Vector& other : seen) {
      const int32_t distance = std::clamp(static_cast<int32_t>(keys.size()) - position, -kReach, kReach);
      if (!biases.empty()) bias.push_back(biases[head * (2 * kReach + 1) + kReach + distance]);
      keys.push_back(head_of(other, 1, head));
      values.push_back(head_of(other, 2, head));
    }
    std::ranges::copy(reference::attend(head_of(row, 0, head), keys, values, kScale, bias),
                      std::back_inserter(output));
  }
  return output;
}

class SourceTest : public OpTest {
 protected:
  // Stores the keys and values of three sources, in a batch laid out as an encoder's.
  SourceTest() {
    shard_.attention = {
        .layers = 1, .head_size = kHeadSize, .groups = {{0, 1}, {1, 2}}, .cache_type = precision()};
    attention_ = {.keys = Attention::Keys::kSource,
                  .projections = add_buffer(3 * kHeads * kHeadSize),
                  .scale = kScale,
                  .bias = DistanceBias{add_vector(biases_), kReach},
                  .output = add_buffer(kHeads * kHeadSize, activation_type())};
    load();
    int32_t rows = 0, blocks = 0;
    for (const int32_t length : {270, 1, 18}) {
      batch_.sequences.push_back({rows, length, 0, blocks});
      batch_.sources.push_back({rows, length, length, blocks});
      rows += length;
      blocks += divide_up(length, kBlockTokens);
    }
    batch_.tokens.resize(rows);
    batch_.block_tables.resize(blocks);
    std::iota(batch_.block_tables.rbegin(), batch_.block_tables.rend(), 3);
    stored_ = random_table(rows, attention_.projections.width);
    write(attention_.projections, stored_);
    run({RotateAndStore{.projections = attention_.projections}}, batch_);
  }

  [[nodiscard]] std::span<const Vector> rows_of(const SourceRows& source) const {
    return std::span(stored_).subspan(source.first_row, source.length);
  }

  testing::AssertionResult gives(const Batch& batch, const Table& expected) {
    run({attention_}, batch);
    return near(read(attention_.output, static_cast<int32_t>(expected.size())), expected,
                2 * tolerance(precision()));
  }

  Vector biases_ = random_vector(kHeads * (2 * kReach + 1));
  Attention attention_;
  Batch batch_;
  Table stored_;
};

INSTANTIATE_TEST_SUITE_P(Backends, SourceTest, testing::ValuesIn(backend_cases()),
                         testing::PrintToStringParamName());

TEST_P(SourceTest, TheDistanceBiasAppliesToWholeSourcesAndToThePast) {
  for (const Attention::Keys keys : {Attention::Keys::kSource, Attention::Keys::kPast}) {
    attention_.keys = keys;
    Table expected;
    for (const SourceRows& source : batch_.sources) {
      for (int32_t position = 0; position < source.length; ++position) {
        const auto seen =
            rows_of(source).first(keys == Attention::Keys::kPast ? position + 1 : source.length);
        expected.push_back(expected_row(rows_of(source)[position], position, seen, biases_));
      }
    }
    EXPECT_TRUE(gives(batch_, expected));
  }
}

TEST_P(SourceTest, ADecodedTokenIsBiasedByItsTruePosition) {
  attention_.keys = Attention::Keys::kPast;
  for (const int32_t position : {3, 30, 255, 269}) {
    write(attention_.projections, {stored_[position]});
    EXPECT_TRUE(
        gives({.tokens = {0}, .sequences = {{0, 1, position, 0}}, .block_tables = batch_.block_tables},
              {expected_row(stored_[position], position, std::span(stored_).first(position + 1), biases_)}));
  }
}

// The steps are of one size, so a backend may replay them while the grouping changes.
TEST_P(SourceTest, BeamsReadTheirSourceTogether) {
  attention_.bias.reset();
  for (const std::vector<int32_t>& beams :
       std::vector<std::vector<int32_t>>{{5, 1, 1}, {1, 2, 4}, {0, 0, 7}, {3, 2, 2}}) {
    const Table queries = random_table(7, attention_.projections.width);
    write(attention_.projections, queries);
    Batch step{.tokens = std::vector<int32_t>(7), .block_tables = batch_.block_tables};
    Table expected;
    for (size_t index = 0; index < beams.size(); ++index) {
      const SourceRows& source = batch_.sources[index];
      const auto first = static_cast<int32_t>(expected.size());
      if (beams[index] > 0) step.sources.push_back({first, beams[index], source.length, source.first_block});
      for (int32_t row = first; row < first + beams[index]; ++row) {
        step.sequences.push_back({.first_row = row, .row_count = 1, .first_position = 4});
        expected.push_back(expected_row(queries[row], 0, rows_of(source), {}));
      }
    }
    EXPECT_TRUE(gives(step, expected));
  }
}

TEST_P(OpTest, AScaledEmbeddingPassesThroughFollowingNorms) {
  const Table table = random_table(1, 37, precision());
  const Vector scale = random_vector(37);
  const Buffer residual = add_buffer(37);
  const Buffer output = add_buffer(37, activation_type());
  const Embed embed{.table = add_matrix(table), .held = {0, 1}, .scale = 3, .output = residual};
  AddNorm norm{.residual = residual, .replaces_residual = true, .output = output};
  const VectorId scale_id = add_vector(scale);
  load();
  Vector expected = table[0];
  for (double& value : expected) value *= 3;
  run({embed, norm}, plain_batch(1));
  EXPECT_TRUE(near(read(output, 1), {expected}, tolerance(activation_type())));

  norm.norm = {.kind = NormKind::kLayer, .scale = scale_id};
  run({embed, norm}, plain_batch(1));
  expected = reference::normalise(expected, NormKind::kLayer, 0, scale);
  EXPECT_TRUE(near(read(output, 1), {expected}, tolerance(activation_type())));
  EXPECT_TRUE(near(read(residual, 1), {expected}, tolerance(DType::kF32)));
}

TEST_P(OpTest, Fp32RowsBeyondTheRangeOfF16MeetAnyMatrix) {
  const Table weights = random_table(20, 50, precision(), 1e-3);
  const Linear op{.input = add_buffer(50), .matrix = add_matrix(weights), .output = add_buffer(20)};
  load();
  for (const int32_t rows : {2, 40}) {
    Table input = random_table(rows, 50);
    Table expected;
    for (Vector& row : input) {
      row[7] = 1e6;
      expected.push_back(reference::project(row, weights));
    }
    write(op.input, input);
    run({op}, plain_batch(rows));
    EXPECT_TRUE(near(read(op.output, rows), expected, tolerance(DType::kF32)));
  }
}

TEST_P(OpTest, TheHeadAddsItsBias) {
  const TopCandidates op{.input = add_buffer(1, activation_type()),
                         .head = add_matrix({{1}, {2}, {3}}),
                         .bias = add_vector({0.5, 4, -1}),
                         .held = {0, 3}};
  load();
  for (const int32_t rows : {1, 20}) {
    write(op.input, Table(rows, {1}));
    const Answers answers =
        run({op}, plain_batch(rows),
            {.queries = {{.probe_token = 2}, {.output = rows - 1, .candidate_count = 1}}});
    EXPECT_EQ(answers.answers[0].probe_logit, 2);
    EXPECT_EQ(answers.candidates[0].token, 1);
    EXPECT_EQ(answers.candidates[0].logit, 6);
  }
}

}  // namespace
}  // namespace shardwise::kernels
