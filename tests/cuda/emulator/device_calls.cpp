// The runtime's calls that describe the machine and its errors.
#include <cuda_runtime_api.h>

#include <map>

#include "tests/cuda/emulator/fault.h"
#include "tests/cuda/emulator/settings.h"

using namespace shardwise::emulator;

namespace {

// A T4's.
constexpr int kMemoryKilohertz = 5'001'000;
constexpr int kMemoryBusBits = 256;

// Within a major version, a runtime works on any driver.
cudaError_t start_up() {
  if (settings().driver / 1000 < CUDART_VERSION / 1000) return cudaErrorInsufficientDriver;
  return settings().gpus.empty() ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t look_up(int index) {
  if (const cudaError_t status = start_up()) return status;
  return index >= 0 && index < std::ssize(settings().gpus) ? cudaSuccess : cudaErrorInvalidDevice;
}

struct ErrorText {
  const char* name;
  const char* description;
};

ErrorText text_of(cudaError_t status) {
  static const std::map<cudaError_t, ErrorText> texts{
      {cudaSuccess, {"cudaSuccess", "no error"}},
      {cudaErrorInvalidValue, {"cudaErrorInvalidValue", "invalid argument"}},
      {cudaErrorMemoryAllocation, {"cudaErrorMemoryAllocation", "out of memory"}},
      {cudaErrorInvalidConfiguration, {"cudaErrorInvalidConfiguration", "invalid configuration argument"}},
      {cudaErrorInsufficientDriver, {"cudaErrorInsufficientDriver", "the driver is too old"}},
      {cudaErrorNoDevice, {"cudaErrorNoDevice", "no CUDA-capable device is detected"}},
      {cudaErrorInvalidDevice, {"cudaErrorInvalidDevice", "invalid device ordinal"}},
      {cudaErrorNoKernelImageForDevice, {"cudaErrorNoKernelImageForDevice", "no kernel image is available"}},
      {cudaErrorIllegalState, {"cudaErrorIllegalState", "not possible in the present state"}},
      {cudaErrorNotReady, {"cudaErrorNotReady", "device not ready"}},
      {cudaErrorStreamCaptureUnsupported,
       {"cudaErrorStreamCaptureUnsupported", "not permitted in a capture"}},
      {cudaErrorStreamCaptureInvalidated, {"cudaErrorStreamCaptureInvalidated", "the capture has failed"}}};
  return texts.at(status);
}

}  // namespace

const char* cudaGetErrorName(cudaError_t status) { return text_of(status).name; }
const char* cudaGetErrorString(cudaError_t status) { return text_of(status).description; }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = settings().driver;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (const cudaError_t status = start_up()) return status;
  *count = static_cast<int>(settings().gpus.size());
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int index) {
  if (const cudaError_t status = look_up(index)) return status;
  settings().current_gpu = index;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* index) {
  *index = settings().current_gpu;
  return start_up();
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int index) {
  if (const cudaError_t status = look_up(index)) return status;
  const Gpu& gpu = settings().gpus[index];
  *properties = {};
  fmt::format_to(properties->name, "Emulated sm_{}", gpu.architecture);
  properties->uuid.bytes[15] = static_cast<char>(gpu.slot + 1);
  properties->major = gpu.architecture / 10;
  properties->minor = gpu.architecture % 10;
  properties->totalGlobalMem = settings().memory;
  properties->multiProcessorCount = settings().multiprocessors;
  properties->memoryBusWidth = kMemoryBusBits;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int index) {
  if (const cudaError_t status = look_up(index)) return status;
  switch (attribute) {
    case cudaDevAttrMultiProcessorCount:
      *value = settings().multiprocessors;
      return cudaSuccess;
    case cudaDevAttrMemoryClockRate:
      *value = kMemoryKilohertz;
      return cudaSuccess;
    default:
      fault("device attribute {} is not modelled", static_cast<int>(attribute));
  }
}

// As if the kernels had been compiled for every GPU from Pascal on.
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*kernel*/) {
  if (const cudaError_t status = start_up()) return status;
  if (current_gpu().architecture < 61) return cudaErrorNoKernelImageForDevice;
  *attributes = {};
  attributes->ptxVersion = attributes->binaryVersion = current_gpu().architecture;
  return cudaSuccess;
}
