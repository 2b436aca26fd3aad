// cublasGemmEx as plain column-major loops. It refuses whatever cuBLAS documents as an error or as slow.
#include <cublas_v2.h>

#include <numeric>
#include <vector>

#include "tests/cuda/emulator/fault.h"
#include "tests/cuda/emulator/halves.h"
#include "tests/cuda/emulator/memory.h"
#include "tests/cuda/emulator/settings.h"
#include "tests/cuda/emulator/stream.h"

using namespace shardwise::emulator;

struct cublasContext {
  void* own_memory = nullptr;
  cudaStream_t stream = nullptr;
  std::span<std::byte> workspace;
};

namespace {

constexpr size_t kOwnBytes = 8 << 20;

struct Operand {
  const void* data;
  cudaDataType type;
  int rows;
  int columns;
  int leading;

  [[nodiscard]] size_t element_bytes() const { return type == CUDA_R_32F ? 4 : 2; }
  [[nodiscard]] size_t bytes() const {
    return ((columns - 1) * static_cast<size_t>(leading) + rows) * element_bytes();
  }
  [[nodiscard]] bool suits_tensor_cores() const {
    return reinterpret_cast<uintptr_t>(data) % 16 == 0 && leading * element_bytes() % 16 == 0;
  }

  [[nodiscard]] float at(size_t row, size_t column) const {
    const size_t index = row + column * leading;
    if (type == CUDA_R_32F) return static_cast<const float*>(data)[index];
    const uint16_t bits = static_cast<const uint16_t*>(data)[index];
    return type == CUDA_R_16F ? from_f16(bits) : from_bf16(bits);
  }

  // Its columns one after another, or its rows.
  [[nodiscard]] std::vector<float> lines(bool by_column) const {
    std::vector<float> values(static_cast<size_t>(rows) * columns);
    for (size_t column = 0; column < static_cast<size_t>(columns); ++column) {
      for (size_t row = 0; row < static_cast<size_t>(rows); ++row) {
        values[by_column ? column * rows + row : row * columns + column] = at(row, column);
      }
    }
    return values;
  }
};

struct Product {
  Operand a, b, c;
  bool transposes_a, transposes_b;
  size_t depth;
  float alpha, beta;
  std::span<std::byte> workspace;

  bool operator()() const {
    require_device_memory(a.data, a.bytes(), "cuBLAS's A");
    require_device_memory(b.data, b.bytes(), "cuBLAS's B");
    require_device_memory(c.data, c.bytes(), "cuBLAS's C");
    if (!workspace.empty()) {
      require_device_memory(workspace.data(), workspace.size(), "cuBLAS's workspace");
      workspace.front() = workspace.back() = std::byte{0xFF};
    }
    const std::vector<float> left = a.lines(transposes_a);
    const std::vector<float> right = b.lines(!transposes_b);
    for (size_t column = 0; column < static_cast<size_t>(c.columns); ++column) {
      float* const results = static_cast<float*>(const_cast<void*>(c.data)) + column * c.leading;
      for (size_t row = 0; row < static_cast<size_t>(c.rows); ++row) {
        const float* const line = left.data() + row * depth;
        const float sum = std::transform_reduce(line, line + depth, right.data() + column * depth, 0.0F);
        results[row] = alpha * sum + (beta != 0 ? beta * results[row] : 0);
      }
    }
    return true;
  }
};

}  // namespace

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  void* memory = nullptr;
  if (cudaMalloc(&memory, kOwnBytes) != cudaSuccess) return CUBLAS_STATUS_ALLOC_FAILED;
  *handle = new cublasContext{memory};
  return CUBLAS_STATUS_SUCCESS;
}

// Like the real one, it waits for the whole device.
cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  cudaFree(handle->own_memory);
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  handle->workspace = {};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) {
  if (reinterpret_cast<uintptr_t>(workspace) % 256 != 0) return CUBLAS_STATUS_INVALID_VALUE;
  handle->workspace = {static_cast<std::byte*>(workspace), bytes};
  return CUBLAS_STATUS_SUCCESS;
}

const char* cublasGetStatusString(cublasStatus_t status) {
  return status == CUBLAS_STATUS_ALLOC_FAILED    ? "the resource allocation failed"
         : status == CUBLAS_STATUS_INVALID_VALUE ? "an unsupported value or parameter was passed"
         : status == CUBLAS_STATUS_NOT_SUPPORTED ? "the requested functionality is not supported"
                                                 : "the function failed to launch on the GPU";
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t a_operation,
                            cublasOperation_t b_operation, int m, int n, int k, const void* alpha,
                            const void* a, cudaDataType a_type, int a_leading, const void* b,
                            cudaDataType b_type, int b_leading, const void* beta, void* c,
                            cudaDataType c_type, int c_leading, cublasComputeType_t compute,
                            cublasGemmAlgo_t algorithm) {
  const bool transposes_a = a_operation != CUBLAS_OP_N;
  const bool transposes_b = b_operation != CUBLAS_OP_N;
  const Product product{.a = {a, a_type, transposes_a ? k : m, transposes_a ? m : k, a_leading},
                        .b = {b, b_type, transposes_b ? n : k, transposes_b ? k : n, b_leading},
                        .c = {c, c_type, m, n, c_leading},
                        .transposes_a = transposes_a,
                        .transposes_b = transposes_b,
                        .depth = static_cast<size_t>(k),
                        .alpha = *static_cast<const float*>(alpha),
                        .beta = *static_cast<const float*>(beta),
                        .workspace = handle->workspace};
  for (const Operand& operand : {product.a, product.b, product.c}) {
    if (operand.rows < 0 || operand.columns < 0 || operand.leading < std::max(1, operand.rows)) {
      return CUBLAS_STATUS_INVALID_VALUE;
    }
    if (!operand.suits_tensor_cores()) fault("a cuBLAS operand is not aligned to 16 bytes, which is slow");
  }
  if (a_type != b_type || (a_type == CUDA_R_16BF && current_gpu().architecture < 80)) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  if (m == 0 || n == 0) return CUBLAS_STATUS_SUCCESS;
  if ((a_type != CUDA_R_32F && a_type != CUDA_R_16F && a_type != CUDA_R_16BF) || c_type != CUDA_R_32F ||
      compute != CUBLAS_COMPUTE_32F || algorithm != CUBLAS_GEMM_DEFAULT || k == 0) {
    fault("this kind of cuBLAS product is not modelled");
  }
  if (handle->workspace.empty() && is_capturing(handle->stream)) {
    fault("cuBLAS has no workspace, so it would allocate one inside the graph");
  }
  return enqueue(handle->stream, product) == cudaSuccess ? CUBLAS_STATUS_SUCCESS
                                                         : CUBLAS_STATUS_EXECUTION_FAILED;
}
