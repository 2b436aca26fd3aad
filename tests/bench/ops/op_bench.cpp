// Times single CPU ops on data that is too large for the caches, for tuning the kernels.
//
//   op_bench f32|f16|bf16 THREADS linear OUTPUTS INPUTS ROWS...
//   op_bench f32|f16|bf16 THREADS attention QUERY_HEADS KV_HEADS HEAD_SIZE SEQUENCES CONTEXT ROWS...
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <numeric>
#include <random>

#include "kernels/cpu/cpu_backend.h"

namespace shardwise::kernels {
namespace {

constexpr size_t kStreamedBytes = 256 << 20;

class Bench final : Reducer {
 public:
  Bench(DType precision, int32_t threads)
      : precision_(precision), backend_(cpu::make_backend(cpu::choose_instruction_set(), threads, *this)) {}

  void linear(int32_t outputs, int32_t inputs, std::span<const int32_t> row_counts) {
    Shard shard{.workspace = Workspace(std::ranges::max(row_counts)),
                .attention = {.layers = 1, .head_size = 2, .groups = {{0, 1}}}};
    const Buffer input = shard.workspace.add(inputs, backend_->activation_type(precision_));
    const Buffer output = shard.workspace.add(outputs, DType::kF32);
    const size_t element = size_of(precision_);
    const std::vector<std::byte> weights = random_elements(precision_, element * outputs * inputs);
    const MatrixView view{weights.data(), precision_, outputs, inputs, inputs * element, element};
    Program program;
    while (program.size() * weights.size() < kStreamedBytes) {
      program.emplace_back(
          Linear{.input = input, .matrix = shard.add({{view}, false, precision_}), .output = output});
    }
    backend_->load(shard, {});
    backend_->write(input, random_elements(input.type, shard.workspace.rows() * input.stride));
    for (const int32_t rows : row_counts) {
      report(rows, program,
             {.tokens = std::vector<int32_t>(rows),
              .sequences = {{.row_count = rows}},
              .block_tables = std::vector<int32_t>(rows)},
             2.0 * rows * outputs * inputs, weights.size());
    }
  }

  // `rows` new tokens end each sequence's context.
  void attention(int32_t query_heads, int32_t kv_heads, int32_t head_size, int32_t sequences, int32_t context,
                 std::span<const int32_t> row_counts) {
    const size_t layer_bytes = 2 * size_of(precision_) * kv_heads * head_size * sequences * context;
    Shard shard{
        .workspace = Workspace(sequences * std::ranges::max(row_counts)),
        .attention = {static_cast<int32_t>(kStreamedBytes / layer_bytes + 1), head_size, {}, precision_}};
    for (int32_t head = 0; head < kv_heads; ++head) {
      shard.attention.groups.push_back(Range{0, query_heads}.part(head, kv_heads));
    }
    const Buffer projections = shard.workspace.add((query_heads + 2 * kv_heads) * head_size, DType::kF32);
    const Buffer output = shard.workspace.add(query_heads * head_size, backend_->activation_type(precision_));
    Program program;
    for (int32_t layer = 0; layer < shard.attention.layers; ++layer) {
      program.emplace_back(RotateAndStore{.layer = layer, .projections = projections});
      program.emplace_back(Attention{.layer = layer, .projections = projections, .output = output});
    }
    const int32_t blocks_each = divide_up(context, kBlockTokens);
    backend_->load(shard, {.blocks = sequences * blocks_each, .committed_blocks = sequences * blocks_each});
    backend_->write(projections, random_elements(DType::kF32, shard.workspace.rows() * projections.stride));
    for (const int32_t rows : row_counts) {
      Batch batch{.tokens = std::vector<int32_t>(static_cast<size_t>(rows) * sequences),
                  .block_tables = std::vector<int32_t>(static_cast<size_t>(sequences) * blocks_each)};
      std::iota(batch.block_tables.begin(), batch.block_tables.end(), 0);
      std::ranges::shuffle(batch.block_tables, random_);
      for (int32_t index = 0; index < sequences; ++index) {
        batch.sequences.push_back({index * rows, rows, context - rows, index * blocks_each});
      }
      const double keys_seen = static_cast<double>(sequences) * rows * (context - (rows - 1) / 2.0);
      report(rows, program, batch, 2 * keys_seen * query_heads * head_size,
             layer_bytes / 2);  // Two ops a layer.
    }
  }

 private:
  void all_reduce(std::span<float> /*values*/) override {}

  std::vector<std::byte> random_elements(DType type, size_t bytes) {
    std::vector<std::byte> elements(bytes);
    for (size_t offset = 0; offset < bytes; offset += size_of(type)) {
      store_element(type, std::uniform_real_distribution<float>(-1, 1)(random_), &elements[offset]);
    }
    return elements;
  }

  // The best of as many laps as half a second holds. `operations` and `bytes` are per op.
  void report(int32_t rows, const Program& program, const Batch& batch, double operations, size_t bytes) {
    using Clock = std::chrono::steady_clock;
    std::chrono::duration<double> best = std::chrono::hours(1);
    Answers answers;
    for (const auto end = Clock::now() + std::chrono::milliseconds(500); Clock::now() < end;) {
      const auto start = Clock::now();
      backend_->run(program, batch, {}, answers);
      best = std::min<decltype(best)>(best, Clock::now() - start);
    }
    const double seconds = best.count() / static_cast<double>(program.size());
    fmt::print("{:5} rows {:7.0f} GFLOP/s {:6.1f} GB/s\n", rows, operations / seconds / 1e9,
               static_cast<double>(bytes) / seconds / 1e9);
  }

  DType precision_;
  std::unique_ptr<Backend> backend_;
  std::mt19937 random_{1};
};

int run(const std::vector<std::string>& words) {
  const bool linear = words.size() > 5 && words[2] == "linear";
  if (!linear && !(words.size() > 8 && words[2] == "attention")) {
    fmt::print(stderr, "usage: see the top of op_bench.cpp\n");
    return 2;
  }
  std::vector<int32_t> sizes;
  for (const std::string& word : std::span(words).subspan(3)) sizes.push_back(std::stoi(word));
  Bench bench(words[0] == "bf16"  ? DType::kBF16
              : words[0] == "f16" ? DType::kF16
                                  : DType::kF32,
              std::stoi(words[1]));
  if (linear) {
    bench.linear(sizes[0], sizes[1], std::span(sizes).subspan(2));
  } else {
    bench.attention(sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], std::span(sizes).subspan(5));
  }
  return 0;
}

}  // namespace
}  // namespace shardwise::kernels

int main(int count, char** arguments) { return shardwise::kernels::run({arguments + 1, arguments + count}); }
