// The runtime's calls that allocate, copy and fill.
#include <cstring>
#include <vector>

#include "tests/cuda/emulator/fault.h"
#include "tests/cuda/emulator/memory.h"
#include "tests/cuda/emulator/pages.h"
#include "tests/cuda/emulator/settings.h"
#include "tests/cuda/emulator/stream.h"

using namespace shardwise::emulator;

namespace {

cudaError_t allocate_as(Memory kind, void** start, size_t bytes) {
  if (const cudaError_t status = forbid_during_capture()) return status;
  *start = bytes > 0 ? allocate(kind, bytes) : nullptr;
  return bytes > 0 && *start == nullptr ? cudaErrorMemoryAllocation : cudaSuccess;
}

cudaError_t free_as(Memory kind, void* start) {
  if (start == nullptr) return cudaSuccess;
  if (const cudaError_t status = synchronize_device()) return status;
  return deallocate(kind, start) ? cudaSuccess : cudaErrorInvalidValue;
}

}  // namespace

cudaError_t cudaMalloc(void** start, size_t bytes) { return allocate_as(Memory::kDevice, start, bytes); }
cudaError_t cudaMallocHost(void** start, size_t bytes) { return allocate_as(Memory::kPinned, start, bytes); }
cudaError_t cudaFree(void* start) { return free_as(Memory::kDevice, start); }
cudaError_t cudaFreeHost(void* start) { return free_as(Memory::kPinned, start); }

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = free_device_bytes();
  *total = settings().memory;
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* start, int value, size_t bytes, cudaStream_t stream) {
  if (kind_of(start, bytes) != Memory::kDevice) return cudaErrorInvalidValue;
  return enqueue(stream, [=] {
    fill(static_cast<std::byte*>(start), value, bytes);
    return true;
  });
}

// Pinned memory is read or written when the copy runs. Pageable memory is staged at the call on its way in,
// and makes the call wait on its way out.
cudaError_t cudaMemcpyAsync(void* destination, const void* source, size_t bytes, cudaMemcpyKind direction,
                            cudaStream_t stream) {
  const Memory from = kind_of(source, bytes);
  const Memory to = kind_of(destination, bytes);
  const cudaMemcpyKind actual =
      from == Memory::kDevice ? (to == Memory::kDevice ? cudaMemcpyDeviceToDevice : cudaMemcpyDeviceToHost)
                              : (to == Memory::kDevice ? cudaMemcpyHostToDevice : cudaMemcpyHostToHost);
  if (direction != actual && direction != cudaMemcpyDefault) return cudaErrorInvalidValue;
  if ((from == Memory::kPageable || to == Memory::kPageable) && is_capturing(stream)) {
    fault("a graph captures a copy of pageable memory");
  }
  std::vector<std::byte> staged;
  if (from == Memory::kPageable) {
    staged.assign(static_cast<const std::byte*>(source), static_cast<const std::byte*>(source) + bytes);
  }
  const cudaError_t status = enqueue(stream, [=, staged = std::move(staged)] {
    std::memcpy(destination, staged.empty() ? source : staged.data(), bytes);
    return true;
  });
  return status == cudaSuccess && to == Memory::kPageable ? synchronize(stream) : status;
}
