#include "kernels/cuda/device/elements.cuh"
#include "kernels/cuda/device/reductions.cuh"
#include "kernels/cuda/device/row_ops.h"

namespace shardwise::kernels::cuda {
namespace {

constexpr int kMostThreads = 1024;
constexpr int kHeadsPerBlock = 4;

// A block for each row, with a few elements for each thread: at one row, latency is all that counts.
Grid row_grid(int32_t rows, int32_t width) {
  int threads = kWarpSize;
  while (threads < kMostThreads && threads * 4 < width) threads *= 2;
  return {.columns = rows, .threads = threads, .shared_bytes = kWarpSize * sizeof(float)};
}

// A norm fitted to one row or head.
struct Normaliser {
  DeviceNorm norm;
  float mean = 0;
  float factor = 1;

  // This thread reads the values from `first` on, `step` apart, and `total` adds up the threads' parts.
  template <typename Total>
  __device__ void fit(const float* values, int width, int first, int step, const Total& total) {
    if (norm.scale == nullptr) return;
    if (norm.kind == NormKind::kLayer) {
      float sum = 0;
      for (int index = first; index < width; index += step) sum += values[index];
      mean = total(sum) / static_cast<float>(width);
    }
    float squares = 0;
    for (int index = first; index < width; index += step)
      squares += (values[index] - mean) * (values[index] - mean);
    factor = rsqrtf(total(squares) / static_cast<float>(width) + norm.epsilon);
  }

  __device__ float operator()(const float* values, int index) const {
    if (norm.scale == nullptr) return values[index];
    return (values[index] - mean) * factor * norm.scale[index] +
           (norm.shift != nullptr ? norm.shift[index] : 0);
  }
};

__global__ void __launch_bounds__(kMostThreads) embed(EmbedArguments arguments) {
  const auto& [op, places, table, output] = arguments;
  const RowPlace place = places[block_column()];
  const int32_t index = op.index == Embed::Index::kToken ? place.token : place.position;
  float* const row = output.floats(block_column());
  for (int column = thread_index(); column < output.width; column += thread_count()) {
    const float value =
        op.held.contains(index) ? op.scale * load(table.type, table.at(index - op.held.begin, column)) : 0;
    row[column] = op.accumulate ? row[column] + value : value;
  }
}

// Each thread keeps to its own elements, so only the sums need barriers.
__global__ void __launch_bounds__(kMostThreads) add_norm(AddNormArguments arguments) {
  const auto& [residual, addend, norm, replaces_residual, output] = arguments;
  const int row = block_column();
  float* __restrict__ const values = residual.floats(row);
  if (addend.data != nullptr) {
    const float* __restrict__ const branch = addend.floats(row);
#pragma unroll 4
    for (int column = thread_index(); column < residual.width; column += thread_count())
      values[column] += branch[column];
  }
  Normaliser normaliser{norm};
  normaliser.fit(values, residual.width, thread_index(), thread_count(), [](float part) {
    return reduce_block<Sum>(part, static_cast<float*>(ptx::shared_memory()));
  });
#pragma unroll 4
  for (int column = thread_index(); column < residual.width; column += thread_count()) {
    const float result = normaliser(values, column);
    if (replaces_residual) values[column] = result;
    store(output.type, result, output.at(row, column));
  }
}

__global__ void rotary_angles(RotaryAnglesArguments arguments) {
  const auto& [places, frequencies, scale, output] = arguments;
  const int half = output.width / 2;
  float* const row = output.floats(block_column());
  for (int index = thread_index(); index < half; index += thread_count()) {
    const float angle = static_cast<float>(places[block_column()].position) * frequencies[index];
    row[index] = cosf(angle) * scale;
    row[half + index] = sinf(angle) * scale;
  }
}

// A warp for each head of each row: the queries, then the keys, then the values.
__global__ void rotate_and_store(RotateAndStoreArguments arguments) {
  const DeviceCache& cache = arguments.cache;
  const int row = block_column();
  const int head = block_row() * kHeadsPerBlock + warp_index();
  const int stored_head = head - arguments.query_heads;
  const RowPlace place = arguments.places[row];
  if (place.block < 0 || stored_head >= 2 * cache.kv_heads) return;

  const bool is_query = stored_head < 0;
  const bool is_value = stored_head >= cache.kv_heads;
  float* const values = arguments.projections.floats(row) + head * cache.head_size;
  Normaliser normaliser{is_query ? arguments.query_norm : is_value ? DeviceNorm{} : arguments.key_norm};
  normaliser.fit(values, cache.head_size, lane_index(), kWarpSize,
                 [](float part) { return reduce_lanes<Sum>(part); });
  __syncwarp();  // A query is rewritten in place, by other lanes than those that have just read it.

  const DType type = is_query ? DType::kF32 : cache.type;
  std::byte* const destination =
      is_query ? reinterpret_cast<std::byte*>(values)
               : cache.key(place.block, arguments.layer, stored_head % cache.kv_heads, place.position) +
                     (is_value ? cache.value_offset() : 0);
  const bool rotated = !is_value && arguments.angles.data != nullptr;
  const int half = cache.head_size / 2;
  for (int index = lane_index(); index < half; index += kWarpSize) {
    const float first = normaliser(values, index);
    const float second = normaliser(values, half + index);
    const float cosine = rotated ? arguments.angles.floats(row)[index] : 1;
    const float sine = rotated ? arguments.angles.floats(row)[half + index] : 0;
    store(type, first * cosine - second * sine, destination + index * size_of(type));
    store(type, second * cosine + first * sine, destination + (half + index) * size_of(type));
  }
}

__global__ void __launch_bounds__(kMostThreads) copy_rows(CopyRowsArguments arguments) {
  const auto& [input, sources, transposed, output] = arguments;
  const int row = block_column();
  const int source = sources != nullptr ? sources[row] : row;
  for (int column = thread_index(); column < output.width; column += thread_count()) {
    const float value = load(input.type, transposed ? input.at(column, source) : input.at(source, column));
    store(output.type, value, output.at(row, column));
  }
}

// A thread handles the same bytes of every block, which keeps the copies in order without a barrier.
__global__ void copy_blocks(CopyBlocksArguments arguments) {
  const DeviceCache& cache = arguments.cache;
  const BlockCopyList list = *arguments.list;
  const size_t part = static_cast<size_t>(block_column()) * cache.value_offset();
  for (int index = 0; index < list.count; ++index) {
    const BlockCopy copy = list.copies[index];
    const auto* const source = reinterpret_cast<const uint4*>(cache.key(copy.source, 0, 0, 0) + part);
    auto* const destination = reinterpret_cast<uint4*>(cache.key(copy.destination, 0, 0, 0) + part);
    const auto words = static_cast<int>(copy.slots * cache.slot_bytes() / sizeof(uint4));
    for (int word = thread_index(); word < words; word += thread_count()) destination[word] = source[word];
  }
}

}  // namespace

void launch_rows(const EmbedArguments& arguments, int32_t rows, cudaStream_t stream) {
  launch(embed, row_grid(rows, arguments.output.width), stream, arguments);
}

void launch_rows(const AddNormArguments& arguments, int32_t rows, cudaStream_t stream) {
  launch(add_norm, row_grid(rows, arguments.residual.width), stream, arguments);
}

void launch_rows(const RotaryAnglesArguments& arguments, int32_t rows, cudaStream_t stream) {
  launch(rotary_angles, row_grid(rows, arguments.output.width), stream, arguments);
}

void launch_rows(const RotateAndStoreArguments& arguments, int32_t rows, cudaStream_t stream) {
  const int32_t heads = arguments.query_heads + 2 * arguments.cache.kv_heads;
  launch(rotate_and_store, {rows, divide_up(heads, kHeadsPerBlock), kHeadsPerBlock * kWarpSize}, stream,
         arguments);
}

void launch_rows(const CopyRowsArguments& arguments, int32_t rows, cudaStream_t stream) {
  launch(copy_rows, row_grid(rows, arguments.output.width), stream, arguments);
}

void launch_block_copies(const CopyBlocksArguments& arguments, cudaStream_t stream) {
  const auto parts = static_cast<int64_t>(arguments.cache.block_bytes() / arguments.cache.value_offset());
  launch(copy_blocks, {.columns = parts, .threads = 2 * kWarpSize}, stream, arguments);
}

int32_t kernel_architecture() {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(embed)),
        "finding kernels for this GPU (add its architecture to CMAKE_CUDA_ARCHITECTURES; before sm_75 that "
        "needs CUDA 12)");
  return attributes.ptxVersion;
}

}  // namespace shardwise::kernels::cuda
