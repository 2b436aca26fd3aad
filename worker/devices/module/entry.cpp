// The inside of libshardwise-cuda.so, where the CUDA backend meets NCCL.
#include <fmt/format.h>

#include "comm/collectives/nccl/nccl_reducer.h"
#include "kernels/cuda/device/row_ops.h"
#include "worker/devices/cuda_module.h"

namespace shardwise::worker {
namespace {

using kernels::cuda::check;

Gpu describe_gpu(int index) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "reading a GPU's properties");
  int kilohertz = 0;
  check(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrMemoryClockRate, index),
        "reading a GPU's memory clock");
  std::string uuid;
  for (const char byte : properties.uuid.bytes) uuid += fmt::format("{:02x}", static_cast<uint8_t>(byte));
  return {.index = index,
          .name = properties.name,
          .uuid = uuid,
          .architecture = properties.major * 10 + properties.minor,
          .memory = properties.totalGlobalMem,
          .bandwidth = 2 * 1e3 * kilohertz * properties.memoryBusWidth / 8};  // Two transfers a cycle.
}

class Module final : public CudaModule {
 public:
  [[nodiscard]] std::vector<Gpu> find_gpus() const override {
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaErrorNoDevice || status == cudaErrorStubLibrary) return {};
    if (status == cudaErrorInsufficientDriver) {
      int driver = 0;
      cudaDriverGetVersion(&driver);
      throw std::runtime_error(
          fmt::format("the NVIDIA driver supports CUDA {}.{}, but this build needs CUDA {}: update the "
                      "driver, or build with "
                      "an older CUDA Toolkit",
                      driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000));
    }
    check(status, "looking for GPUs (does nvidia-smi work?)");
    std::vector<Gpu> gpus;
    for (int index = 0; index < count; ++index) gpus.push_back(describe_gpu(index));
    return gpus;
  }

  void claim(const Gpu& gpu) const override {
    check(cudaSetDevice(gpu.index), "opening the GPU");
    kernels::cuda::kernel_architecture();
  }

  [[nodiscard]] std::unique_ptr<kernels::Backend> make_backend(
      collectives::Group& group, int32_t threads, std::chrono::duration<double> timeout) const override {
    return kernels::cuda::make_backend(
        {.threads = threads, .timeout = timeout},
        group.size() > 1 ? collectives::connect_gpus(group, timeout) : nullptr);
  }
};

}  // namespace
}  // namespace shardwise::worker

const shardwise::worker::CudaModule* shardwise_cuda_module() {
  static const shardwise::worker::Module module;
  return &module;
}
