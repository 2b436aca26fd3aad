// Matrices that a GPU takes in several pieces.
#include "kernels/cuda/layout/gpu_layout.h"
#include "tests/kernels/op_fixture.h"

namespace shardwise::kernels {
namespace {

class LargeLinearTest : public OpTest {
 protected:
  // A plain product, and then a gated one with a bias, of few rows and of many.
  void expect_right_products(int32_t outputs, int32_t inputs, DType type) {
    constexpr int32_t kBatch = 18;
    const Table gate = random_table(outputs, inputs, type, 0.3);
    const Table up = random_table(outputs, inputs, type, 0.3);
    const Vector biases = random_vector(2 * outputs);
    const Linear plain{.input = add_buffer(inputs, activation_type()),
                       .matrix = shard_.add({.parts = {store(up, type)}, .type = type}),
                       .output = add_buffer(outputs)};
    const Linear gated{
        .input = plain.input,
        .matrix =
            shard_.add({.parts = {store(gate, type), store(up, type, true)}, .gated = true, .type = type}),
        .bias = add_vector(biases),
        .activation = Activation::kRelu,
        .output = add_buffer(outputs)};
    load();

    for (const int32_t rows : {kBatch, 2}) {
      const Table input = random_table(rows, inputs, activation_type());
      write(plain.input, input);
      run({plain, gated}, plain_batch(rows));
      Table products, gated_products;
      for (const Vector& row : input) {
        const Vector& ups = products.emplace_back(reference::project(row, up));
        Vector& result = gated_products.emplace_back(reference::project(row, gate, biases));
        for (int32_t index = 0; index < outputs; ++index) {
          result[index] =
              reference::activate(gated.activation, result[index]) * (ups[index] + biases[outputs + index]);
        }
      }
      EXPECT_TRUE(near(read(plain.output, rows), products, tolerance(DType::kF32))) << rows << " rows";
      EXPECT_TRUE(near(read(gated.output, rows), gated_products, tolerance(DType::kF32))) << rows << " rows";
    }
  }
};

INSTANTIATE_TEST_SUITE_P(Backends, LargeLinearTest, testing::ValuesIn(backend_cases()),
                         testing::PrintToStringParamName());

TEST_P(LargeLinearTest, MultipliesVeryManyOutputs) {
  shard_.workspace = Workspace(32);
  expect_right_products(cuda::kProductColumns / 2 + 3, 3, precision());
}

// At fp32 precision they stay as they are stored, and are widened as they are used.
TEST_P(LargeLinearTest, MultipliesSixteenBitMatrices) {
  for (const DType type : {DType::kF16, DType::kBF16}) {
    if (precision() == DType::kF32 || precision() == type)
      expect_right_products(cuda::kWidenedRows + 37, 13, type);
  }
}

// The rows overlap in memory, so that a few thousand values make the whole matrix.
TEST_P(LargeLinearTest, LoadsAMatrixLargerThanOneUpload) {
  constexpr int32_t kInputs = 4001, kOutputs = cuda::kUploadBytes / sizeof(float) / kInputs + 9;
  const Vector values = random_table(1, kOutputs + 2 * kInputs, precision(), 0.02).front();
  for (const size_t step : {1, 2}) {
    shard_.matrices.clear();
    const MatrixView view{store({values}, DType::kF32).data,
                          DType::kF32,
                          kOutputs,
                          kInputs,
                          sizeof(float),
                          step * sizeof(float)};
    const Linear op{.input = add_buffer(kInputs, activation_type()),
                    .matrix = shard_.add({.parts = {view}, .type = precision()}),
                    .output = add_buffer(kOutputs)};
    load();
    const Table input = random_table(1, kInputs, activation_type());
    write(op.input, input);
    run({op}, plain_batch(1));

    Vector expected(kOutputs);
    for (size_t index = 0; index < kInputs; ++index) {
      for (size_t output = 0; output < kOutputs; ++output)
        expected[output] += input[0][index] * values[output + step * index];
    }
    EXPECT_TRUE(near(read(op.output, 1), {expected}, tolerance(DType::kF32)))
        << (step == 1 ? "by rows" : "by columns");
  }
}

}  // namespace
}  // namespace shardwise::kernels
