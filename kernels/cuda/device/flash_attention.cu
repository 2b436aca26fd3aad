// A block takes 64 queries, 16 for each warp, through the keys a tile at a time, under a running softmax.
#include <cfloat>

#include "kernels/cuda/device/attention.h"
#include "kernels/cuda/device/elements.cuh"
#include "kernels/cuda/device/reductions.cuh"

namespace shardwise::kernels::cuda {
namespace {

constexpr int kWarpQueries = 16;
constexpr int kThreads = kFlashQueries / kWarpQueries * kWarpSize;
constexpr int kTileKeys = 64;

// Keys or values in shared memory. The extra word in a row spreads eight rows over all the banks.
template <int kHead>
struct Tile {
  static constexpr int kWords = kHead / 8;
  uint4 rows[kTileKeys][kWords + 1];

  // Positions from `end` on, and elements beyond the head, are zeros: the cache may hold anything there.
  __device__ void start_loading(const AttentionArguments& arguments, const AttentionItem& item, int first,
                                int end, size_t offset) {
    const int word = thread_index() % kWords;
#pragma unroll 4
    for (int row = thread_index() / kWords; row < kTileKeys; row += kThreads / kWords) {
      const bool present = first + row < end && word * 8 < arguments.cache.head_size;
      const std::byte* const source =
          present ? arguments.key(item, first + row) + offset + word * sizeof(uint4) : arguments.cache.data;
      if (ptx::compiled_architecture() >= 80) {
        ptx::copy_async(&rows[row][word], source, present);
      } else {
        rows[row][word] = present ? *reinterpret_cast<const uint4*>(source) : uint4{};
      }
    }
  }
};

// Also the point after which no warp still reads the other tile.
__device__ void finish_loading() {
  if (ptx::compiled_architecture() >= 80) ptx::wait_for_copies();
  __syncthreads();
}

// A lane has two columns of every fragment in each of two queries: x and y in the upper, z and w in the
// lower.
template <bool kLower>
struct LaneQuery {
  int index;
  Range visible;
  QueryBias bias;
  float maximum = -FLT_MAX;
  float sum = 0;  // Over this lane's columns only.

  __device__ LaneQuery(const AttentionArguments& arguments, const AttentionItem& item)
      : index(warp_index() * kWarpQueries + lane_index() / 4 + (kLower ? 8 : 0)),
        visible(item.visible_to({clamped(item), clamped(item) + 1}, arguments.window)),
        bias(arguments.bias(item, clamped(item))) {}

  // Spare lanes repeat the last query, and write nothing.
  [[nodiscard]] __device__ int clamped(const AttentionItem& item) const {
    return index < item.queries.size() ? index : item.queries.size() - 1;
  }
  __device__ static float& column(float4& fragment, int which) {
    return kLower ? (which == 0 ? fragment.z : fragment.w) : (which == 0 ? fragment.x : fragment.y);
  }
  // Of the lane's n-th column, counting through the fragments.
  __device__ static int column_number(int n) { return n / 2 * 8 + lane_index() % 4 * 2 + n % 2; }

  // Turns this query's scores into weights, and rescales what it has summed so far.
  template <int kOutputs>
  __device__ void weigh(float4 (&scores)[kTileKeys / 8], int first_key, const AttentionArguments& arguments,
                        float4 (&outputs)[kOutputs]) {
    const float old_maximum = maximum;
#pragma unroll
    for (int n = 0; n < kTileKeys / 4; ++n) {
      float& score = column(scores[n / 2], n % 2);
      const int key = first_key + column_number(n);
      score *= arguments.binary_scale();
      if (bias.centre != nullptr) score += bias.at(key, arguments.bias_reach);
      if (!visible.contains(key)) score = kBanned;
      maximum = fmaxf(maximum, score);
    }
    maximum = reduce_lanes<Maximum>(maximum, 4);
    const float decay = exp2f(old_maximum - maximum);
    sum *= decay;
#pragma unroll
    for (int n = 0; n < kTileKeys / 4; ++n) {
      float& score = column(scores[n / 2], n % 2);
      score = exp2f(score - maximum);
      sum += score;
    }
#pragma unroll
    for (int n = 0; n < 2 * kOutputs; ++n) column(outputs[n / 2], n % 2) *= decay;
  }

  template <DType kType, int kOutputs>
  __device__ void write(const AttentionArguments& arguments, const AttentionItem& item,
                        float4 (&outputs)[kOutputs]) {
    const float factor = 1 / reduce_lanes<Sum>(sum, 4);
    if (index >= item.queries.size()) return;
    auto* const result = reinterpret_cast<uint32_t*>(arguments.result(item, index, 0));
#pragma unroll
    for (int part = 0; part < kOutputs; ++part) {
      const int element = column_number(2 * part);
      if (element >= arguments.cache.head_size) continue;
      result[element / 2] =
          narrow_pair(kType, column(outputs[part], 0) * factor, column(outputs[part], 1) * factor);
    }
  }
};

template <DType kType, int kHead>
__global__ void __launch_bounds__(kThreads) flash_attention(AttentionArguments arguments) {
  // Later queries see more keys, so they start first.
  const AttentionItem item = arguments.items[arguments.item_count - 1 - block_column()];
  auto& [keys, values] = *static_cast<Tile<kHead>(*)[2]>(ptx::shared_memory());
  const Range positions = item.visible_to({0, item.queries.size()}, arguments.window);
  keys.start_loading(arguments, item, positions.begin, positions.end, 0);

  LaneQuery<false> upper(arguments, item);
  LaneQuery<true> lower(arguments, item);
  const float* const upper_query = arguments.query(item, upper.clamped(item));
  const float* const lower_query = arguments.query(item, lower.clamped(item));
  const auto pair_of = [&](const float* query, int element) {
    return element < arguments.cache.head_size ? narrow_pair(kType, query[element], query[element + 1]) : 0;
  };
  uint4 queries[kHead / 16];
#pragma unroll
  for (int part = 0; part < kHead / 16; ++part) {
    const int element = part * 16 + lane_index() % 4 * 2;
    queries[part] = {pair_of(upper_query, element), pair_of(lower_query, element),
                     pair_of(upper_query, element + 8), pair_of(lower_query, element + 8)};
  }

  // Which row this lane names in a load of four matrices, and that matrix's place in a square of them.
  const int matrix_row = lane_index() % 8, minor = lane_index() / 8 % 2, major = lane_index() / 16;
  float4 outputs[kHead / 8] = {};
  for (int first = positions.begin; first < positions.end; first += kTileKeys) {
    finish_loading();
    values.start_loading(arguments, item, first, positions.end, arguments.cache.value_offset());
    float4 scores[kTileKeys / 8] = {};
#pragma unroll
    for (int index = 0; index < kHead / 16 * (kTileKeys / 16); ++index) {
      const int part = index / (kTileKeys / 16), run = index % (kTileKeys / 16);
      const uint4 b = ptx::load_matrices(&keys.rows[run * 16 + major * 8 + matrix_row][2 * part + minor]);
      multiply_fragments<kType>(queries[part], {b.x, b.y}, scores[2 * run]);
      multiply_fragments<kType>(queries[part], {b.z, b.w}, scores[2 * run + 1]);
    }

    finish_loading();
    if (first + kTileKeys < positions.end)
      keys.start_loading(arguments, item, first + kTileKeys, positions.end, 0);
    upper.weigh(scores, first, arguments, outputs);
    lower.weigh(scores, first, arguments, outputs);
#pragma unroll
    for (int run = 0; run < kTileKeys / 16; ++run) {
      const float4 left = scores[2 * run], right = scores[2 * run + 1];
      const uint4 weights{narrow_pair(kType, left.x, left.y), narrow_pair(kType, left.z, left.w),
                          narrow_pair(kType, right.x, right.y), narrow_pair(kType, right.z, right.w)};
#pragma unroll
      for (int part = 0; part < kHead / 16; ++part) {
        const uint4 b =
            ptx::load_matrices_transposed(&values.rows[run * 16 + minor * 8 + matrix_row][2 * part + major]);
        multiply_fragments<kType>(weights, {b.x, b.y}, outputs[2 * part]);
        multiply_fragments<kType>(weights, {b.z, b.w}, outputs[2 * part + 1]);
      }
    }
  }
  upper.template write<kType>(arguments, item, outputs);
  lower.template write<kType>(arguments, item, outputs);
}

template <int kHead>
void launch_for_head(const AttentionArguments& arguments, cudaStream_t stream) {
  launch(arguments.cache.type == DType::kF16 ? flash_attention<DType::kF16, kHead>
                                             : flash_attention<DType::kBF16, kHead>,
         {.columns = arguments.item_count, .threads = kThreads, .shared_bytes = 2 * sizeof(Tile<kHead>)},
         stream, arguments);
}

}  // namespace

void launch_flash_attention(const AttentionArguments& arguments, cudaStream_t stream) {
  if (arguments.cache.head_size <= kLargestFlashHead / 2)
    return launch_for_head<kLargestFlashHead / 2>(arguments, stream);
  launch_for_head<kLargestFlashHead>(arguments, stream);
}

}  // namespace shardwise::kernels::cuda
