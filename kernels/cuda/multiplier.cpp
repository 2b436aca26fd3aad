#include "kernels/cuda/multiplier.h"

#include <cublas_v2.h>
#include <fmt/core.h>

#include <stdexcept>

#include "kernels/cuda/device/row_ops.h"

namespace shardwise::kernels::cuda {
namespace {

void check_blas(cublasStatus_t status, const char* doing) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw std::runtime_error(fmt::format("cuBLAS failed while {}: {}", doing, cublasGetStatusString(status)));
}

cudaDataType blas_type(DType type) {
  return type == DType::kF32 ? CUDA_R_32F : type == DType::kF16 ? CUDA_R_16F : CUDA_R_16BF;
}

int leading_dimension(const RowsView& rows) { return static_cast<int>(rows.stride / size_of(rows.type)); }

}  // namespace

Multiplier::Multiplier(const Stream& stream)
    : stream_(stream), blas_(nullptr, [](cublasHandle_t handle) { cublasDestroy(handle); }) {
  cublasHandle_t handle = nullptr;
  check_blas(cublasCreate(&handle), "starting");
  blas_.reset(handle);
  check_blas(cublasSetStream(handle, stream.get()), "setting its stream");
}

// With a workspace of ours, cuBLAS adds no allocations to a captured graph. Setting the stream would reset
// it.
void Multiplier::attach(const LoadedShard& shard) {
  shard_ = &shard;
  check_blas(cublasSetWorkspace(blas_.get(), shard.at(shard.layout().blas_workspace), kBlasWorkspaceBytes),
             "setting its workspace");
}

void Multiplier::multiply(const LinearArguments& linear) const {
  if (linear.rows == 0) return;
  if (linear.rows <= kMostFewRows) return launch_few_rows(linear, shard_->architecture(), stream_.get());

  const DeviceMatrix& matrix = linear.matrix;
  const bool widened = matrix.type != linear.input.type;
  const bool needs_finish = matrix.gated || linear.bias != nullptr ||
                            linear.activation != Activation::kNone || linear.output.type != DType::kF32;
  const int32_t piece_rows = widened ? kWidenedRows : needs_finish ? kProductColumns : matrix.rows;
  for (int32_t first = 0; first < matrix.rows; first += piece_rows) {
    const Range weight_rows{first, std::min(first + piece_rows, matrix.rows)};
    const RowsView products = needs_finish ? RowsView::of(shard_->layout().products, shard_->at(0))
                                           : RowsView{linear.output.at(0, first), linear.output.stride};
    run_blas(linear, widened ? widen(matrix, weight_rows) : matrix.view().from(first), weight_rows.size(),
             products);
    if (needs_finish) launch_finish({linear, products, weight_rows}, stream_.get());
  }
}

// With its padding, since the scratch holds another matrix's leftovers.
RowsView Multiplier::widen(const DeviceMatrix& matrix, Range weight_rows) const {
  const int32_t depth = round_up(matrix.inputs, 8);
  const RowsView wide{shard_->at(shard_->layout().widened), depth * sizeof(float), depth, DType::kF32};
  launch_rows(CopyRowsArguments{.input = matrix.view().from(weight_rows.begin), .output = wide},
              weight_rows.size(), stream_.get());
  return wide;
}

// cuBLAS is column-major, so it computes the transpose. The depth takes in some of the zero padding, because
// the fast kernels need a multiple of 8. CUBLAS_COMPUTE_32F never rounds fp32 operands to TF32.
void Multiplier::run_blas(const LinearArguments& linear, RowsView weights, int32_t weight_rows,
                          RowsView products) const {
  const float one = 1;
  const float zero = 0;
  const RowsView& input = linear.input;
  check_blas(cublasGemmEx(blas_.get(), CUBLAS_OP_T, CUBLAS_OP_N, weight_rows, linear.rows,
                          round_up(linear.matrix.inputs, 8), &one,                             //
                          weights.data, blas_type(weights.type), leading_dimension(weights),   //
                          input.data, blas_type(input.type), leading_dimension(input), &zero,  //
                          products.data, CUDA_R_32F, leading_dimension(products),              //
                          CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
             "multiplying");
}

}  // namespace shardwise::kernels::cuda
