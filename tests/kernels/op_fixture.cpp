#include "tests/kernels/op_fixture.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace shardwise::kernels {

void add_each_precision(const BackendCase& backend, std::vector<BackendCase>& cases) {
  for (const DType precision : {DType::kF32, DType::kF16, DType::kBF16}) {
    BackendCase& added = cases.emplace_back(backend);
    added.precision = precision;
    added.name += "_as_" + std::string(name_of(precision));
    std::ranges::replace(added.name, '-', '_');
  }
}

INSTANTIATE_TEST_SUITE_P(Backends, OpTest, testing::ValuesIn(backend_cases()),
                         testing::PrintToStringParamName());

OpTest::OpTest() : backend_(GetParam().make(1, reducer_)) {
  shard_.attention = {.layers = 1, .head_size = 2, .groups = {{0, 1}}, .cache_type = precision()};
}

double OpTest::tolerance(DType type) {
  return type == DType::kF32 ? 2e-5 : type == DType::kF16 ? 2e-3 : 1.6e-2;
}

Table OpTest::random_table(int32_t rows, int32_t columns, DType type, double spread) {
  std::normal_distribution<float> normal(0, static_cast<float>(spread));
  Table table(rows, Vector(columns));
  for (Vector& row : table) {
    for (double& value : row) {
      std::byte element[4];
      store_element(type, normal(random_), element);
      value = load_element(type, element);
    }
  }
  return table;
}

MatrixView OpTest::store(const Table& weights, DType type, bool transposed) {
  const size_t outputs = weights.size();
  const size_t inputs = weights.front().size();
  std::byte* const data = stored_.emplace_back(outputs * inputs * size_of(type) + 1).data() + 1;
  const MatrixView view{.data = data,
                        .type = type,
                        .outputs = static_cast<int32_t>(outputs),
                        .inputs = static_cast<int32_t>(inputs),
                        .output_stride = (transposed ? 1 : inputs) * size_of(type),
                        .input_stride = (transposed ? outputs : 1) * size_of(type)};
  for (size_t output = 0; output < outputs; ++output) {
    for (size_t input = 0; input < inputs; ++input) {
      store_element(type, static_cast<float>(weights[output][input]),
                    data + output * view.output_stride + input * view.input_stride);
    }
  }
  return view;
}

void OpTest::load(int32_t threads) {
  backend_ = GetParam().make(threads, reducer_);
  backend_->load(shard_, {.blocks = kBlocks, .committed_blocks = 2});
}

void OpTest::write(const Buffer& buffer, const Table& rows) {
  std::vector<std::byte> bytes(rows.size() * buffer.stride);
  for (size_t row = 0; row < rows.size(); ++row) {
    for (int32_t column = 0; column < buffer.width; ++column) {
      store_element(buffer.type, static_cast<float>(rows[row][column]),
                    &bytes[row * buffer.stride + column * size_of(buffer.type)]);
    }
  }
  backend_->write(buffer, bytes);
}

Table OpTest::read(const Buffer& buffer, int32_t rows) const {
  std::vector<std::byte> bytes(rows * buffer.stride);
  backend_->read(buffer, bytes);
  Table table(rows, Vector(buffer.width));
  for (int32_t row = 0; row < rows; ++row) {
    for (int32_t column = 0; column < buffer.width; ++column) {
      table[row][column] =
          load_element(buffer.type, &bytes[row * buffer.stride + column * size_of(buffer.type)]);
    }
  }
  return table;
}

Answers OpTest::run(const Program& program, const Batch& batch, const Questions& questions) {
  Answers answers;
  backend_->run(program, batch, questions, answers);
  return answers;
}

Batch OpTest::plain_batch(int32_t rows, int32_t first_position) {
  Batch batch{.tokens = std::vector<int32_t>(rows),
              .sequences = {{.row_count = rows, .first_position = first_position}},
              .block_tables = std::vector<int32_t>(divide_up(first_position + rows, kBlockTokens)),
              .output_rows = std::vector<int32_t>(rows)};
  std::iota(batch.output_rows.begin(), batch.output_rows.end(), 0);
  return batch;
}

testing::AssertionResult near(const Table& actual, const Table& expected, double tolerance) {
  if (actual.size() != expected.size()) return testing::AssertionFailure() << "the row counts differ";
  for (size_t row = 0; row < expected.size(); ++row) {
    for (size_t column = 0; column < expected[row].size(); ++column) {
      const double want = expected[row][column];
      if (!(std::abs(actual[row].at(column) - want) <= tolerance * (1 + std::abs(want)))) {
        return testing::AssertionFailure()
               << "[" << row << "][" << column << "] is " << actual[row][column] << ", not " << want;
      }
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace shardwise::kernels
