// A block takes up to four queries through one split of their keys. A few neighbouring lanes, a reader, share
// each key, eight elements apiece. Every reader keeps a softmax of its own; they are merged at the end, and a
// second kernel merges the splits.
#include <algorithm>
#include <cfloat>

#include "kernels/cuda/device/attention.h"
#include "kernels/cuda/device/elements.cuh"
#include "kernels/cuda/device/reductions.cuh"

namespace shardwise::kernels::cuda {
namespace {

constexpr int kThreads = 128;
constexpr int kMostSplits = 32;
constexpr int kLeastSplitKeys = 32;
constexpr int kLaneElements = 8;

struct SplitArguments : AttentionArguments {
  int32_t splits;
  int32_t reader_lanes;

  [[nodiscard]] constexpr int readers() const { return kThreads / reader_lanes; }
  // A partial result is [maximum, sum, weighted values...], and a query's are side by side.
  [[nodiscard]] constexpr int partial_size() const { return cache.head_size + 2; }
  [[nodiscard]] constexpr float* partials_of(int item, int query) const {
    return partials + (item * kSplitQueries + query) * splits * partial_size();
  }
};

struct Merged {
  float maximum = -FLT_MAX;
  float sum = 0;
  float value = 0;
};

__device__ Merged merge(const float* partials, int count, int size, int element) {
  Merged merged;
  for (int index = 0; index < count; ++index) merged.maximum = fmaxf(merged.maximum, partials[index * size]);
#pragma unroll 4
  for (int index = 0; index < count; ++index) {
    const float* const partial = partials + index * size;
    const float weight = exp2f(partial[0] - merged.maximum);
    merged.sum += weight * partial[1];
    merged.value += weight * partial[2 + element];
  }
  return merged;
}

// One lane's part of one query.
struct RunningQuery {
  float elements[kLaneElements] = {};
  Range visible;
  QueryBias bias;
  float maximum = -FLT_MAX;
  float sum = 0;
  float weighted[kLaneElements] = {};

  // The keys are at `position`, and from there `step` apart.
  template <typename Stored, int kKeys>
  __device__ void attend(const Stored (&keys)[kKeys], const Stored (&values)[kKeys], int position, int step,
                         const SplitArguments& arguments) {
    const float old_maximum = maximum;
    float scores[kKeys] = {};
#pragma unroll
    for (int key = 0; key < kKeys; ++key) {
#pragma unroll
      for (int index = 0; index < kLaneElements; ++index) scores[key] += elements[index] * keys[key][index];
      scores[key] = reduce_lanes<Sum>(scores[key], arguments.reader_lanes);
      if (bias.centre != nullptr) scores[key] += bias.at(position + key * step, arguments.bias_reach);
      if (!visible.contains(position + key * step)) scores[key] = kBanned;
      maximum = fmaxf(maximum, scores[key]);
    }
    const float decay = exp2f(old_maximum - maximum);
    sum *= decay;
#pragma unroll
    for (float& element : weighted) element *= decay;
#pragma unroll
    for (int key = 0; key < kKeys; ++key) {
      const float weight = exp2f(scores[key] - maximum);
      sum += weight;
#pragma unroll
      for (int index = 0; index < kLaneElements; ++index) weighted[index] += weight * values[key][index];
    }
  }
};

__device__ Range overlap(Range left, Range right) {
  return {left.begin > right.begin ? left.begin : right.begin, left.end < right.end ? left.end : right.end};
}

// Merges the readers' partial results, into the output or, if there are other splits, into one for this
// split.
__device__ void finish_block(const SplitArguments& arguments, const AttentionItem& item,
                             const float* partials) {
  const int head_size = arguments.cache.head_size;
  const int size = arguments.partial_size();
  for (int index = thread_index(); index < item.queries.size() * head_size; index += kThreads) {
    const int query = index / head_size, element = index % head_size;
    const Merged merged =
        merge(partials + query * arguments.readers() * size, arguments.readers(), size, element);
    if (arguments.splits == 1) {
      store(arguments.output.type, merged.value / merged.sum, arguments.result(item, query, element));
      continue;
    }
    float* const partial = arguments.partials_of(block_column(), query) + block_row() * size;
    partial[2 + element] = merged.value;
    if (element < 2) partial[element] = element == 0 ? merged.maximum : merged.sum;
  }
}

template <DType kType>
__global__ void __launch_bounds__(kThreads) attend_to_split(SplitArguments arguments) {
  using Stored = Octet<kType>;
  constexpr int kKeys = 4 / Stored::kWords;  // In flight for each reader.
  const AttentionItem item = arguments.items[block_column()];
  const int query_count = item.queries.size();
  if (query_count == 0) return;
  const int head_size = arguments.cache.head_size;
  const int readers = arguments.readers();
  const int reader = thread_index() / arguments.reader_lanes;
  const int first_element = thread_index() % arguments.reader_lanes * kLaneElements;

  const Range all = item.visible_to({0, query_count}, arguments.window);
  const int split_keys = round_up(divide_up(all.size(), arguments.splits), kLeastSplitKeys);
  const int split_start = all.begin + block_row() * split_keys;
  const Range split = overlap(all, {split_start, split_start + split_keys});

  RunningQuery queries[kSplitQueries];
#pragma unroll
  for (int query = 0; query < kSplitQueries; ++query) {
    if (query >= query_count) continue;
    queries[query].visible = overlap(split, item.visible_to({query, query + 1}, arguments.window));
    queries[query].bias = arguments.bias(item, query);
    const float* const source = arguments.query(item, query) + first_element;
#pragma unroll
    for (int index = 0; index < kLaneElements; ++index) {
      if (first_element + index < head_size)
        queries[query].elements[index] = source[index] * arguments.binary_scale();
    }
  }

  for (int first = split.begin; first < split.end; first += kKeys * readers) {
    Stored keys[kKeys], values[kKeys];
#pragma unroll
    for (int key = 0; key < kKeys; ++key) {
      const int position = first + reader + key * readers;
      if (position >= split.end || first_element >= head_size) continue;
      const std::byte* const source = arguments.key(item, position) + first_element * size_of(kType);
      keys[key] = Stored::streamed(source);
      values[key] = Stored::streamed(source + arguments.cache.value_offset());
    }
#pragma unroll
    for (int query = 0; query < kSplitQueries; ++query) {
      if (query < query_count) queries[query].attend(keys, values, first + reader, readers, arguments);
    }
  }

  auto* const partials = static_cast<float*>(ptx::shared_memory());  // [query][reader]
#pragma unroll
  for (int query = 0; query < kSplitQueries; ++query) {
    if (query >= query_count) continue;
    float* const partial = partials + (query * readers + reader) * arguments.partial_size();
    if (first_element == 0) {
      partial[0] = queries[query].maximum;
      partial[1] = queries[query].sum;
    }
#pragma unroll
    for (int index = 0; index < kLaneElements; ++index) {
      if (first_element + index < head_size)
        partial[2 + first_element + index] = queries[query].weighted[index];
    }
  }
  __syncthreads();
  finish_block(arguments, item, partials);
}

__global__ void __launch_bounds__(kThreads) merge_splits(SplitArguments arguments) {
  const AttentionItem item = arguments.items[block_column()];
  const int query = block_row();
  if (query >= item.queries.size()) return;
  for (int element = thread_index(); element < arguments.cache.head_size; element += kThreads) {
    const Merged merged = merge(arguments.partials_of(block_column(), query), arguments.splits,
                                arguments.partial_size(), element);
    store(arguments.output.type, merged.value / merged.sum, arguments.result(item, query, element));
  }
}

}  // namespace

void launch_split_attention(const AttentionArguments& arguments, int32_t wanted_blocks, cudaStream_t stream) {
  static_assert(kLargestHeadSize <= kWarpSize * kLaneElements, "a reader is at most a warp");
  if (arguments.item_count == 0) return;
  // The splits do not depend on the lengths, which change under a captured graph.
  const int32_t splits =
      std::clamp(std::min(wanted_blocks, kMostSplitBlocks) / arguments.item_count, 1, kMostSplits);
  SplitArguments split{arguments, splits, 1};
  while (split.reader_lanes * kLaneElements < arguments.cache.head_size) split.reader_lanes *= 2;

  const DType type = arguments.cache.type;
  const auto kernel = type == DType::kF32   ? attend_to_split<DType::kF32>
                      : type == DType::kF16 ? attend_to_split<DType::kF16>
                                            : attend_to_split<DType::kBF16>;
  const size_t shared_bytes = sizeof(float) * kSplitQueries * split.readers() * split.partial_size();
  launch(kernel, {arguments.item_count, splits, kThreads, shared_bytes}, stream, split);
  if (splits > 1) launch(merge_splits, {arguments.item_count, kSplitQueries, kThreads}, stream, split);
}

}  // namespace shardwise::kernels::cuda
