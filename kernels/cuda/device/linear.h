// Launches the products of a few rows, which are bound by reading the weights, and what follows any product.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/cuda/layout/gpu_layout.h"

namespace shardwise::kernels::cuda {

// Beyond this, cuBLAS reuses the weights better.
inline constexpr int32_t kMostFewRows = 16;

struct LinearArguments {
  int32_t rows = 0;
  RowsView input;
  DeviceMatrix matrix;
  const float* bias = nullptr;
  Activation activation = Activation::kNone;
  RowsView output;
};

void launch_few_rows(const LinearArguments& arguments, int32_t architecture, cudaStream_t stream);

// Applies the bias, activation and gate to the products of the matrix's rows `weight_rows`, which start at an
// even one.
struct FinishArguments {
  LinearArguments linear;
  RowsView products;
  Range weight_rows;
};

void launch_finish(const FinishArguments& arguments, cudaStream_t stream);

}  // namespace shardwise::kernels::cuda
