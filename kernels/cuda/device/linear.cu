#include "kernels/cuda/device/elements.cuh"
#include "kernels/cuda/device/linear.h"
#include "kernels/cuda/device/reductions.cuh"

namespace shardwise::kernels::cuda {
namespace {

constexpr int kWarps = 8;
constexpr int kThreads = kWarps * kWarpSize;
// Loads of each weight row that a lane has in flight. Reaching the memory's bandwidth takes megabytes of
// them.
constexpr int kLoads = 4;
constexpr int kPlainRows = 4;
constexpr int kFragmentRows = 8;
constexpr int kFragmentPairs = 8;

__device__ float activate(Activation activation, float x) {
  switch (activation) {
    case Activation::kSilu:
      return x / (1 + expf(-x));
    case Activation::kGeluTanh:
      return x / 2 * (1 + tanhf(0.7978845608F * x * (1 + 0.044715F * x * x)));
    case Activation::kGeluErf:
      return x / 2 * (1 + erff(x * 0.70710678F));
    case Activation::kRelu:
      return x < 0 ? 0 : x;
    default:
      return x;
  }
}

// Kernels take the matrix's rows in pairs: two outputs, or a gate and its up.
__device__ void finish_pair(const LinearArguments& linear, int row, int pair, float first, float second) {
  if (row >= linear.rows || 2 * pair >= linear.matrix.rows) return;
  const auto biased = [&](float sum, int index) {
    return linear.bias != nullptr ? sum + linear.bias[index] : sum;
  };
  const auto put = [&](int column, float value) {
    store(linear.output.type, value, linear.output.at(row, column));
  };
  if (linear.matrix.gated) {
    put(pair,
        activate(linear.activation, biased(first, pair)) * biased(second, linear.matrix.rows / 2 + pair));
    return;
  }
  put(2 * pair, activate(linear.activation, biased(first, 2 * pair)));
  if (2 * pair + 1 < linear.matrix.rows)
    put(2 * pair + 1, activate(linear.activation, biased(second, 2 * pair + 1)));
}

// Past the end it gives the last row, whose products finish_pair drops.
__device__ const std::byte* weight_row(const DeviceMatrix& matrix, int row) {
  return matrix.view().at(row < matrix.rows ? row : matrix.rows - 1);
}

// A block takes eight pairs, and its warps divide the depth. The weights are the `a` of the product and go
// straight from memory to fragments: a lane takes eight neighbouring elements in place of those that the
// fragment names, and since it takes the same eight of the input, only the order of the sum changes.
template <DType kType, int kTiles>
__global__ void __launch_bounds__(kThreads) multiply_on_tensor_cores(LinearArguments linear) {
  const int group = lane_index() / 4;
  const int pair = block_column() * kFragmentPairs + group;
  const std::byte* const first_row = weight_row(linear.matrix, 2 * pair);
  const std::byte* const second_row = weight_row(linear.matrix, 2 * pair + 1);
  constexpr int kLoadBytes = 4 * sizeof(uint4);
  const auto row_bytes = static_cast<int>(linear.matrix.stride());
  const auto lane_offset = static_cast<int>(lane_index() % 4 * sizeof(uint4));

  float4 sums[kTiles] = {};
  for (int start = warp_index() * kLoads * kLoadBytes; start < row_bytes;
       start += kWarps * kLoads * kLoadBytes) {
    uint4 first[kLoads] = {}, second[kLoads] = {}, inputs[kLoads][kTiles] = {};
#pragma unroll
    for (int load = 0; load < kLoads; ++load) {
      const int offset = start + load * kLoadBytes + lane_offset;
      if (offset >= row_bytes) continue;
      first[load] = ptx::load_streaming(first_row + offset);
      second[load] = ptx::load_streaming(second_row + offset);
#pragma unroll
      for (int tile = 0; tile < kTiles; ++tile) {
        const int row = tile * kFragmentRows + group;
        if (row < linear.rows)
          inputs[load][tile] = *reinterpret_cast<const uint4*>(linear.input.at(row) + offset);
      }
    }
#pragma unroll
    for (int index = 0; index < kLoads * kTiles; ++index) {
      const uint4 upper = first[index / kTiles], lower = second[index / kTiles];
      const uint4 input = inputs[index / kTiles][index % kTiles];
      multiply_fragments<kType>({upper.x, lower.x, upper.y, lower.y}, {input.x, input.y},
                                sums[index % kTiles]);
      multiply_fragments<kType>({upper.z, lower.z, upper.w, lower.w}, {input.z, input.w},
                                sums[index % kTiles]);
    }
  }

  auto* const parts = static_cast<float4*>(ptx::shared_memory());  // [tile][warp][lane]
#pragma unroll
  for (int tile = 0; tile < kTiles; ++tile) parts[tile * kThreads + thread_index()] = sums[tile];
  __syncthreads();
  const int tile = warp_index();
  if (tile >= kTiles) return;
  float4 total = {};
#pragma unroll
  for (int warp = 0; warp < kWarps; ++warp) {
    const float4 part = parts[tile * kThreads + warp * kWarpSize + lane_index()];
    total = {total.x + part.x, total.y + part.y, total.z + part.z, total.w + part.w};
  }
  const int row = tile * kFragmentRows + lane_index() % 4 * 2;
  finish_pair(linear, row, pair, total.x, total.z);
  finish_pair(linear, row + 1, pair, total.y, total.w);
}

// A warp takes one pair and four rows. Neighbouring blocks take the same pairs, which they then find in L2.
template <DType kWeightType, DType kInputType>
__global__ void __launch_bounds__(kThreads) multiply_plainly(LinearArguments linear) {
  using Weights = Octet<kWeightType>;
  const int row_groups = divide_up(linear.rows, kPlainRows);
  const int first_row = block_column() % row_groups * kPlainRows;
  const int pair = block_column() / row_groups * kWarps + warp_index();
  const std::byte* const rows[2] = {weight_row(linear.matrix, 2 * pair),
                                    weight_row(linear.matrix, 2 * pair + 1)};
  constexpr int kSpan = kWarpSize * Weights::kSize;
  constexpr int kOctets = kLoads / Weights::kWords;

  float sums[kPlainRows][2] = {};
  for (int start = lane_index() * Weights::kSize; start < linear.matrix.inputs; start += kOctets * kSpan) {
    Weights weights[kOctets][2];
#pragma unroll
    for (int index = 0; index < 2 * kOctets; ++index) {
      const int column = start + index / 2 * kSpan;
      if (column >= linear.matrix.inputs) continue;
      weights[index / 2][index % 2] = Weights::streamed(rows[index % 2] + column * size_of(kWeightType));
    }
#pragma unroll
    for (int index = 0; index < kOctets * kPlainRows; ++index) {
      const int octet = index / kPlainRows, row = index % kPlainRows;
      const int column = start + octet * kSpan;
      if (column >= linear.matrix.inputs || first_row + row >= linear.rows) continue;
      const auto input =
          Octet<kInputType>::cached(linear.input.at(first_row + row) + column * size_of(kInputType));
#pragma unroll
      for (int element = 0; element < Weights::kSize; ++element) {
        sums[row][0] += input[element] * weights[octet][0][element];
        sums[row][1] += input[element] * weights[octet][1][element];
      }
    }
  }
#pragma unroll
  for (int row = 0; row < kPlainRows; ++row) {
    if (first_row + row >= linear.rows) break;
    const float first = reduce_lanes<Sum>(sums[row][0]);
    const float second = reduce_lanes<Sum>(sums[row][1]);
    if (lane_index() == 0) finish_pair(linear, first_row + row, pair, first, second);
  }
}

__global__ void __launch_bounds__(kThreads) finish_products(FinishArguments arguments) {
  const int column = 2 * (block_row() * kThreads + thread_index());
  if (column >= arguments.weight_rows.size()) return;
  const float2 sums = *reinterpret_cast<const float2*>(arguments.products.at(block_column(), column));
  finish_pair(arguments.linear, block_column(), (arguments.weight_rows.begin + column) / 2, sums.x, sums.y);
}

template <DType kType>
void launch_on_tensor_cores(const LinearArguments& arguments, cudaStream_t stream) {
  static_assert(kMostFewRows == 2 * kFragmentRows);
  const int tiles = divide_up(arguments.rows, kFragmentRows);
  launch(tiles == 1 ? multiply_on_tensor_cores<kType, 1> : multiply_on_tensor_cores<kType, 2>,
         {.columns = divide_up(arguments.matrix.rows, 2 * kFragmentPairs),
          .threads = kThreads,
          .shared_bytes = tiles * kThreads * sizeof(float4)},
         stream, arguments);
}

}  // namespace

void launch_few_rows(const LinearArguments& arguments, int32_t architecture, cudaStream_t stream) {
  const DType input = arguments.input.type;
  const DType weights = arguments.matrix.type;
  if (input == DType::kBF16) return launch_on_tensor_cores<DType::kBF16>(arguments, stream);
  if (input == DType::kF16 && architecture >= kFirstMmaArchitecture) {
    return launch_on_tensor_cores<DType::kF16>(arguments, stream);
  }
  const auto kernel = input == DType::kF16      ? multiply_plainly<DType::kF16, DType::kF16>
                      : weights == DType::kF16  ? multiply_plainly<DType::kF16, DType::kF32>
                      : weights == DType::kBF16 ? multiply_plainly<DType::kBF16, DType::kF32>
                                                : multiply_plainly<DType::kF32, DType::kF32>;
  const int32_t blocks = divide_up(arguments.matrix.rows, 2 * kWarps) * divide_up(arguments.rows, kPlainRows);
  launch(kernel, {.columns = blocks, .threads = kThreads}, stream, arguments);
}

void launch_finish(const FinishArguments& arguments, cudaStream_t stream) {
  launch(finish_products,
         {arguments.linear.rows, divide_up(arguments.weight_rows.size(), 2 * kThreads), kThreads}, stream,
         arguments);
}

}  // namespace shardwise::kernels::cuda
