#include <cmath>

#include "tests/kernels/op_fixture.h"

namespace shardwise::kernels {
namespace {

TEST_P(OpTest, LinearMatchesTheReferenceAtAwkwardSizes) {
  struct Size {
    int32_t rows, outputs, inputs;
  };
  for (const auto [rows, outputs, inputs] : std::vector<Size>{{1, 1, 1},
                                                              {1, 200, 77},
                                                              {2, 48, 64},
                                                              {3, 65, 33},
                                                              {4, 17, 2},
                                                              {5, 96, 31},
                                                              {6, 130, 50},
                                                              {8, 33, 300},
                                                              {9, 15, 129},
                                                              {13, 70, 2101},
                                                              {16, 47, 1100},
                                                              {17, 35, 77},
                                                              {64, 129, 40},
                                                              {kRows, 20, 9}}) {
    SCOPED_TRACE(testing::Message() << rows << " x " << inputs << " x " << outputs);
    const Table weights = random_table(outputs, inputs, precision(), 1 / std::sqrt(inputs));
    const Vector bias = random_vector(outputs);
    const Linear op{
        .input = add_buffer(inputs, activation_type()),
        .matrix = shard_.add({.parts = {store(weights, precision(), rows % 2 == 0)}, .type = precision()}),
        .bias = add_vector(bias),
        .output = add_buffer(outputs)};
    load();
    const Table input = random_table(rows, inputs, activation_type());
    write(op.input, input);
    run({op}, plain_batch(rows));

    Table expected;
    for (const Vector& row : input) expected.push_back(reference::project(row, weights, bias));
    EXPECT_TRUE(near(read(op.output, rows), expected, tolerance(DType::kF32)));
  }
}

TEST_P(OpTest, LinearJoinsPartsAndConvertsTheirTypes) {
  // Small whole numbers, which every type holds.
  Table weights = random_table(61, 30, DType::kF32, 20);
  for (Vector& row : weights)
    std::ranges::transform(row, row.begin(), [](double value) { return std::round(value); });
  const Matrix matrix{.parts = {store(weights, DType::kF32).slice({0, 7}, {3, 24}),
                                store(weights, DType::kF16, true).slice({7, 40}, {3, 24}),
                                store(weights, DType::kBF16).slice({40, 61}, {3, 24})},
                      .type = precision()};
  const Linear op{
      .input = add_buffer(21, activation_type()), .matrix = shard_.add(matrix), .output = add_buffer(61)};
  load();
  const Table input = random_table(1, 21, activation_type(), 0.02);
  write(op.input, input);
  run({op}, plain_batch(1));

  for (Vector& row : weights) row = Vector(row.begin() + 3, row.begin() + 24);
  EXPECT_TRUE(near(read(op.output, 1), {reference::project(input[0], weights)}, tolerance(DType::kF32)));
}

TEST_P(OpTest, LinearAppliesEachActivationWithAndWithoutAGate) {
  constexpr int32_t kOutputs = 75, kInputs = 12, kBatch = 19;
  const Table gate = random_table(kOutputs, kInputs, precision());
  const Table up = random_table(kOutputs, kInputs, precision(), 0.2);
  Vector biases = random_vector(2 * kOutputs);
  biases[0] = 200;
  biases[1] = -200;
  const Vector up_bias(biases.begin() + kOutputs, biases.end());
  const Matrix plain{.parts = {store(gate, precision())}, .type = precision()};
  const Matrix gated{.parts = {plain.parts[0], store(up, precision())}, .gated = true, .type = precision()};
  const MatrixId matrices[] = {shard_.add(plain), shard_.add(gated)};
  Linear op{.input = add_buffer(kInputs, activation_type()),
            .bias = add_vector(biases),
            .output = add_buffer(kOutputs, activation_type())};
  load();
  const Table input = random_table(kBatch, kInputs, activation_type());
  write(op.input, input);

  for (const Activation activation :
       {Activation::kSilu, Activation::kGeluTanh, Activation::kGeluErf, Activation::kRelu}) {
    for (const bool has_gate : {false, true}) {
      op.activation = activation;
      op.matrix = matrices[has_gate ? 1 : 0];
      Table expected;
      for (const Vector& row : input) {
        Vector& output = expected.emplace_back(reference::project(row, gate, biases));
        const Vector factors = has_gate ? reference::project(row, up, up_bias) : Vector(kOutputs, 1);
        for (int32_t index = 0; index < kOutputs; ++index) {
          output[index] = reference::activate(activation, output[index]) * factors[index];
        }
      }
      for (const int32_t rows : {kBatch, 9}) {
        expected.resize(rows);
        write(op.output, Table(rows, Vector(kOutputs)));
        run({op}, plain_batch(rows));
        EXPECT_TRUE(near(read(op.output, rows), expected, tolerance(activation_type())))
            << "activation " << static_cast<int>(activation) << ", gate " << has_gate << ", rows " << rows;
      }
    }
  }
}

TEST_P(OpTest, LinearGivesARowTheSameResultInAnyBatchOnAnyThreads) {
  constexpr int32_t kOutputs = 100, kInputs = 2201, kBatch = 150;
  const Table weights = random_table(kOutputs, kInputs, precision(), 1 / std::sqrt(kInputs));
  const Linear op{.input = add_buffer(kInputs, activation_type()),
                  .matrix = shard_.add({.parts = {store(weights, precision())}, .type = precision()}),
                  .output = add_buffer(kOutputs)};
  const Table input = random_table(kBatch, kInputs, activation_type());
  load(3);
  write(op.input, input);
  run({op}, plain_batch(kBatch));
  const Table together = read(op.output, kBatch);

  load(1);
  for (const int32_t rows : {1, 2, 3, 4, 5, 6, 7, 8, 15, 53, kBatch}) {
    write(op.input, Table(input.end() - rows, input.end()));
    run({op}, plain_batch(rows));
    EXPECT_TRUE(near(read(op.output, rows), Table(together.end() - rows, together.end()),
                     batching_tolerance(DType::kF32)))
        << rows << " rows";
  }
}

}  // namespace
}  // namespace shardwise::kernels
