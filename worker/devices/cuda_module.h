// What libshardwise-cuda.so offers. It is loaded on demand, so one build starts with or without a GPU.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "comm/collectives/group.h"
#include "kernels/backend.h"

namespace shardwise::worker {

struct Gpu {
  int32_t index = 0;  // As CUDA numbers those that CUDA_VISIBLE_DEVICES leaves.
  std::string name;
  std::string uuid;  // The same in every process, whatever its index.
  int32_t architecture = 0;
  uint64_t memory = 0;
  double bandwidth = 0;  // Bytes a second, from the memory's clock and width.
};

class CudaModule {
 public:
  // Empty if the driver finds none. Throws, saying what to do, if the driver is too old or does not work.
  [[nodiscard]] virtual std::vector<Gpu> find_gpus() const = 0;

  // Makes the GPU the calling thread's. Throws if it cannot be used, or this build has no kernels for it.
  virtual void claim(const Gpu& gpu) const = 0;

  // Every rank calls this, once all have claimed a GPU.
  [[nodiscard]] virtual std::unique_ptr<kernels::Backend> make_backend(
      collectives::Group& group, int32_t threads, std::chrono::duration<double> timeout) const = 0;

 protected:
  ~CudaModule() = default;
};

}  // namespace shardwise::worker

// The module's only exported symbol.
extern "C" [[gnu::visibility("default")]] const shardwise::worker::CudaModule* shardwise_cuda_module();
