// Launches the light kernels, which work on each row by itself. Pointers are to device memory.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/cuda/layout/gpu_layout.h"
#include "kernels/step_layout.h"

namespace shardwise::kernels::cuda {

struct DeviceNorm {
  NormKind kind = NormKind::kRms;
  float epsilon = 0;
  const float* scale = nullptr;  // Null for no norm.
  const float* shift = nullptr;
};

struct EmbedArguments {
  Embed op;
  const RowPlace* places;
  RowsView table;
  RowsView output;
};

struct AddNormArguments {
  RowsView residual;
  RowsView addend;  // Its data may be null.
  DeviceNorm norm;
  bool replaces_residual;
  RowsView output;
};

struct RotaryAnglesArguments {
  const RowPlace* places;
  const float* frequencies;
  float scale;
  RowsView output;
};

struct RotateAndStoreArguments {
  const RowPlace* places;
  RowsView projections;
  int32_t query_heads;
  DeviceNorm query_norm;
  DeviceNorm key_norm;
  RowsView angles;  // Its data may be null.
  DeviceCache cache;
  int32_t layer;
};

// output[row] = input[sources ? sources[row] : row], or input's column of that number if `transposed`, over
// the output's width and converted to its type.
struct CopyRowsArguments {
  RowsView input;
  const int32_t* sources;
  bool transposed;
  RowsView output;
};

// In device memory, because a graph would keep the values that it was captured with.
struct BlockCopyList {
  const BlockCopy* copies;
  int32_t count;
};

struct CopyBlocksArguments {
  const BlockCopyList* list;
  DeviceCache cache;
};

void launch_rows(const EmbedArguments& arguments, int32_t rows, cudaStream_t stream);
void launch_rows(const AddNormArguments& arguments, int32_t rows, cudaStream_t stream);
void launch_rows(const RotaryAnglesArguments& arguments, int32_t rows, cudaStream_t stream);
void launch_rows(const RotateAndStoreArguments& arguments, int32_t rows, cudaStream_t stream);
void launch_rows(const CopyRowsArguments& arguments, int32_t rows, cudaStream_t stream);
void launch_block_copies(const CopyBlocksArguments& arguments, cudaStream_t stream);

// The architecture that the current GPU's copy of the kernels was written for, which may be older than its
// own. Throws if there is no such copy.
int32_t kernel_architecture();

}  // namespace shardwise::kernels::cuda
