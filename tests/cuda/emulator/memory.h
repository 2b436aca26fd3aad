// The table of device and pinned allocations.
#pragma once

#include <cstddef>
#include <span>

namespace shardwise::emulator {

enum class Memory { kPageable, kPinned, kDevice };

// Poisoned, aligned to 256 bytes, and ending within 256 bytes of an inaccessible page. Null if the current
// GPU is full.
void* allocate(Memory kind, size_t bytes);
// False if `start` is not that of such an allocation.
bool deallocate(Memory kind, void* start);
size_t free_device_bytes();

// A range that overruns its allocation counts as pageable.
Memory kind_of(const void* start, size_t bytes);
void require_device_memory(const void* start, size_t bytes, const char* what);

// Looks through a kernel's argument for addresses of pageable or freed memory.
void check_pointers_in(std::span<const std::byte> argument);

// Device memory is inaccessible unless one of these exists, so host code that touches it crashes.
class DeviceAccess {
 public:
  DeviceAccess();
  DeviceAccess(const DeviceAccess&) = delete;
  DeviceAccess& operator=(const DeviceAccess&) = delete;
  ~DeviceAccess();
};

}  // namespace shardwise::emulator
