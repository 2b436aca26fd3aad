// Owners of CUDA's memory and handles.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <type_traits>

#include "kernels/cuda/status.h"

namespace shardwise::kernels::cuda {

template <auto kRelease>
struct Releaser {
  template <typename Pointer>
  void operator()(Pointer pointer) const {
    kRelease(pointer);  // Nothing can be done about a failure here.
  }
};

template <typename Pointer, auto kRelease>
using Handle = std::unique_ptr<std::remove_pointer_t<Pointer>, Releaser<kRelease>>;

using DeviceMemory = Handle<std::byte*, cudaFree>;
using PinnedMemory = Handle<std::byte*, cudaFreeHost>;

inline DeviceMemory allocate_on_device(size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "allocating GPU memory");
  return DeviceMemory(static_cast<std::byte*>(memory));
}

inline PinnedMemory allocate_pinned(size_t bytes) {
  void* memory = nullptr;
  check(cudaMallocHost(&memory, bytes), "allocating pinned memory");
  return PinnedMemory(static_cast<std::byte*>(memory));
}

}  // namespace shardwise::kernels::cuda
