// A kernel and the emulator could share one misreading of which lane holds what. Here every operand is
// placed, and every result found, through NVIDIA's own description of the instruction in CuTe.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cute/atom/copy_traits_sm75.hpp>
#include <cute/atom/mma_traits_sm75.hpp>
#include <cute/atom/mma_traits_sm80.hpp>
#include <random>

#include "kernels/cuda/device/ptx.cuh"
#include "tests/cuda/emulator_fixture.h"

namespace shardwise::kernels::cuda {
namespace {

using Fragments = std::array<emulator::Operands, kWarpSize>;

class LayoutsTest : public EmulatorTest {
 protected:
  // One warp works on `state`, in pinned memory.
  template <typename State>
  void run_warp(void (*kernel)(State*), State& state) const {
    const PinnedMemory memory = allocate_pinned(sizeof state);
    auto* const shared = new (memory.get()) State(state);
    launch(kernel, {.threads = kWarpSize, .shared_bytes = 1024}, stream_.get(), shared);
    stream_.finish();
    state = *shared;
  }

  template <typename Instruction>
  void expect_right_product(uint16_t (*narrow)(float), void (*kernel)(Fragments*));

  template <typename Instruction>
  int count_misplaced(bool transposed) const;
};

// CuTe maps (lane, value) to an index into a column-major [M][K], [N][K] or [M][N].
template <typename Instruction>
void LayoutsTest::expect_right_product(uint16_t (*narrow)(float), void (*kernel)(Fragments*)) {
  using Traits = cute::MMA_Traits<Instruction>;
  constexpr int kDepth = cute::size<2>(typename Traits::Shape_MNK{});
  std::mt19937 random(3);
  const auto whole_numbers = [&](int count) {
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(random() % 31) - 15;
    return values;
  };
  const std::vector<float> a = whole_numbers(16 * kDepth), b = whole_numbers(8 * kDepth),
                           c = whole_numbers(16 * 8);

  Fragments fragments;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    std::array<uint16_t, 8> a_values{};
    std::array<uint16_t, 4> b_values{};
    std::array<float, 4> c_values{};
    for (int value = 0; value < kDepth / 2; ++value)
      a_values[value] = narrow(a[typename Traits::ALayout{}(lane, value)]);
    for (int value = 0; value < kDepth / 4; ++value)
      b_values[value] = narrow(b[typename Traits::BLayout{}(lane, value)]);
    for (int value = 0; value < 4; ++value) c_values[value] = c[typename Traits::CLayout{}(lane, value)];
    fragments[lane] = {std::bit_cast<uint4>(a_values), std::bit_cast<uint2>(b_values),
                       std::bit_cast<float4>(c_values)};
  }
  run_warp(kernel, fragments);

  for (int lane = 0; lane < kWarpSize; ++lane) {
    const auto results = std::bit_cast<std::array<float, 4>>(fragments[lane].c);
    for (int value = 0; value < 4; ++value) {
      const int index = typename Traits::CLayout{}(lane, value);
      float expected = c[index];
      for (int depth = 0; depth < kDepth; ++depth)
        expected += a[index % 16 + 16 * depth] * b[index / 16 + 8 * depth];
      ASSERT_EQ(results[value], expected) << "lane " << lane << ", value " << value;
    }
  }
}

uint16_t to_f16(float value) { return __half_as_ushort(__float2half_rn(value)); }
uint16_t to_bf16(float value) { return __bfloat16_as_ushort(__float2bfloat16_rn(value)); }

TEST_F(LayoutsTest, MmaOfDepthEight) {
  expect_right_product<cute::SM75_16x8x8_F32F16F16F32_TN>(to_f16, [](Fragments* fragments) {
    auto& [a, b, c] = (*fragments)[lane_index()];
    ptx::mma_k8_f16({a.x, a.y}, b.x, c);
  });
}

TEST_F(LayoutsTest, MmaOfDepthSixteen) {
  expect_right_product<cute::SM80_16x8x16_F32F16F16F32_TN>(to_f16, [](Fragments* fragments) {
    auto& [a, b, c] = (*fragments)[lane_index()];
    ptx::mma_k16_f16(a, b, c);
  });
  expect_right_product<cute::SM80_16x8x16_F32BF16BF16F32_TN>(to_bf16, [](Fragments* fragments) {
    auto& [a, b, c] = (*fragments)[lane_index()];
    ptx::mma_k16_bf16(a, b, c);
  });
}

struct MatrixLoad {
  bool transposed;
  std::array<std::array<uint16_t, 8>, kWarpSize> lanes;  // The row that each names, and then what it gets.
};

__global__ void load_matrices(MatrixLoad* load) {
  // Rows need not be in order, or next to each other.
  uint4* const row = static_cast<uint4*>(ptx::shared_memory()) + lane_index() * 37 % 64;
  *row = std::bit_cast<uint4>(load->lanes[lane_index()]);
  __syncwarp();
  const uint4 pairs = load->transposed ? ptx::load_matrices_transposed(row) : ptx::load_matrices(row);
  load->lanes[lane_index()] = std::bit_cast<std::array<uint16_t, 8>>(pairs);
}

// CuTe maps (lane, bit) on either side to a bit of the data. Each element here holds its own place.
template <typename Instruction>
int LayoutsTest::count_misplaced(bool transposed) const {
  using Traits = cute::Copy_Traits<Instruction>;
  MatrixLoad load{transposed, {}};
  for (int index = 0; index < kWarpSize * 8; ++index) {
    load.lanes[index / 8][index % 8] = typename Traits::SrcLayout{}(index / 8, index % 8 * 16);
  }
  run_warp(load_matrices, load);
  int misplaced = 0;
  for (int index = 0; index < kWarpSize * 8; ++index) {
    misplaced += load.lanes[index / 8][index % 8] != typename Traits::DstLayout{}(index / 8, index % 8 * 16);
  }
  return misplaced;
}

TEST_F(LayoutsTest, LoadsOfMatrices) {
  EXPECT_EQ(count_misplaced<cute::SM75_U32x4_LDSM_N>(false), 0);
  EXPECT_EQ(count_misplaced<cute::SM75_U16x8_LDSM_T>(true), 0);
  // The control: all but the diagonals move.
  EXPECT_EQ(count_misplaced<cute::SM75_U32x4_LDSM_N>(true), 4 * (64 - 8));
}

}  // namespace
}  // namespace shardwise::kernels::cuda
