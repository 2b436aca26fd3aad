// Rows times a matrix: our own kernels for a few rows, and cuBLAS for many.
#pragma once

#include "kernels/cuda/device/linear.h"
#include "kernels/cuda/loaded_shard.h"

struct cublasContext;

namespace shardwise::kernels::cuda {

class Multiplier {
 public:
  // Made before the free memory is measured, because cuBLAS takes some.
  explicit Multiplier(const Stream& stream);

  void attach(const LoadedShard& shard);
  void multiply(const LinearArguments& linear) const;

 private:
  // products[row][i] = input[row] . weights[i], for so many rows of weights of the input's type.
  void run_blas(const LinearArguments& linear, RowsView weights, int32_t weight_rows,
                RowsView products) const;
  [[nodiscard]] RowsView widen(const DeviceMatrix& matrix, Range weight_rows) const;

  const Stream& stream_;
  std::unique_ptr<cublasContext, void (*)(cublasContext*)> blas_;
  const LoadedShard* shard_ = nullptr;
};

}  // namespace shardwise::kernels::cuda
