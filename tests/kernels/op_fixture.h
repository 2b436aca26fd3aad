// Runs ops on every backend that this machine has, at every precision.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <memory>
#include <random>

#include "kernels/backend.h"
#include "tests/kernels/reference_ops.h"

namespace shardwise::kernels {

using reference::Table;
using reference::Vector;

struct BackendCase {
  std::string name;
  std::function<std::unique_ptr<Backend>(int32_t threads, Reducer&)> make;
  bool batch_invariant = false;  // A row gets the same bits in any batch.
  DType precision = DType::kF32;
};

// Each test program links one definition, from backends/.
std::vector<BackendCase> backend_cases();
void add_each_precision(const BackendCase& backend, std::vector<BackendCase>& cases);

inline void PrintTo(const BackendCase& backend, std::ostream* stream) { *stream << backend.name; }

// Stands for a peer whose every value is 1.
class AddOne final : public Reducer {
  void all_reduce(std::span<float> values) override {
    for (float& value : values) value += 1;
  }
};

class OpTest : public testing::TestWithParam<BackendCase> {
 protected:
  static constexpr int32_t kRows = 600;
  static constexpr int32_t kBlocks = 128;

  OpTest();

  [[nodiscard]] DType precision() const { return GetParam().precision; }
  [[nodiscard]] DType activation_type() const { return backend_->activation_type(precision()); }
  // How far rounding a value near 1 to this type may move it, with room for a few roundings.
  static double tolerance(DType type);
  // Between two runs that batch the same rows differently, if they round to `type` on the way.
  static double batching_tolerance(DType type) {
    return GetParam().batch_invariant ? 0 : 2 * tolerance(type);
  }

  // Normal values that `type` holds exactly.
  Table random_table(int32_t rows, int32_t columns, DType type = DType::kF32, double spread = 1);
  Vector random_vector(int32_t size) { return random_table(1, size).front(); }

  // At an odd address, as in a file.
  MatrixView store(const Table& weights, DType type, bool transposed = false);
  MatrixId add_matrix(const Table& weights) {
    return shard_.add({.parts = {store(weights, precision())}, .type = precision()});
  }
  VectorId add_vector(const Vector& values) {
    return shard_.add(std::vector<float>(values.begin(), values.end()));
  }
  Buffer add_buffer(int32_t width, DType type = DType::kF32) { return shard_.workspace.add(width, type); }

  // Loads the shard into a new backend.
  void load(int32_t threads = 2);
  void write(const Buffer& buffer, const Table& rows);
  [[nodiscard]] Table read(const Buffer& buffer, int32_t rows) const;
  Answers run(const Program& program, const Batch& batch, const Questions& questions = {});

  // One sequence of so many rows, all of them outputs.
  static Batch plain_batch(int32_t rows, int32_t first_position = 0);

  Shard shard_{.workspace = Workspace(kRows)};
  std::mt19937 random_{7};

 private:
  AddOne reducer_;
  std::unique_ptr<Backend> backend_;
  std::deque<std::vector<std::byte>> stored_;
};

// Within `tolerance` times (1 + |expected|), everywhere.
testing::AssertionResult near(const Table& actual, const Table& expected, double tolerance);

}  // namespace shardwise::kernels
