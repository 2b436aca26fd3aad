#include "tests/cuda/emulator/memory.h"

#include <cstdint>
#include <cstring>
#include <map>

#include "kernels/range.h"
#include "tests/cuda/emulator/fault.h"
#include "tests/cuda/emulator/pages.h"
#include "tests/cuda/emulator/settings.h"

namespace shardwise::emulator {
namespace {

struct Allocation {
  Memory kind;
  int slot;
  size_t bytes;
  std::span<std::byte> pages;
};

// By their starts.
std::map<uintptr_t, Allocation>& allocations() {
  static std::map<uintptr_t, Allocation> table;
  return table;
}

const Allocation* find(uintptr_t start, size_t bytes) {
  const auto next = allocations().upper_bound(start);
  if (next == allocations().begin()) return nullptr;
  const auto& [first, allocation] = *std::prev(next);
  return start + bytes <= first + allocation.bytes ? &allocation : nullptr;
}

void set_device_accessible(bool accessible) {
  for (const auto& [start, allocation] : allocations()) {
    if (allocation.kind != Memory::kDevice) continue;
    set_accessible(allocation.pages.data(), allocation.pages.size(), accessible);
  }
}

}  // namespace

void* allocate(Memory kind, size_t bytes) {
  if (kind == Memory::kDevice && bytes > free_device_bytes()) return nullptr;
  const size_t mapped = kernels::round_up(bytes, static_cast<int64_t>(page_bytes()));
  std::byte* const pages = reserve_pages(mapped);
  map_poison(pages, mapped);
  set_accessible(pages, mapped, kind != Memory::kDevice);
  std::byte* const start = pages + mapped - kernels::round_up(bytes, 256);
  allocations()[reinterpret_cast<uintptr_t>(start)] = {kind, current_gpu().slot, bytes, {pages, mapped}};
  return start;
}

bool deallocate(Memory kind, void* start) {
  const auto entry = allocations().find(reinterpret_cast<uintptr_t>(start));
  if (entry == allocations().end() || entry->second.kind != kind) return false;
  discard_pages(entry->second.pages.data(), entry->second.pages.size());
  allocations().erase(entry);
  return true;
}

size_t free_device_bytes() {
  size_t free = settings().memory;
  for (const auto& [start, allocation] : allocations()) {
    if (allocation.kind == Memory::kDevice && allocation.slot == current_gpu().slot) free -= allocation.bytes;
  }
  return free;
}

Memory kind_of(const void* start, size_t bytes) {
  const Allocation* const allocation = find(reinterpret_cast<uintptr_t>(start), bytes);
  return allocation != nullptr ? allocation->kind : Memory::kPageable;
}

void require_device_memory(const void* start, size_t bytes, const char* what) {
  if (kind_of(start, bytes) == Memory::kDevice) return;
  fault("{} ({} bytes at {}) is not within an allocation of device memory", what, bytes, start);
}

// The argument's type is unknown, but two small integers side by side do not make a high, mapped address.
void check_pointers_in(std::span<const std::byte> argument) {
  constexpr uintptr_t kLowestPointer = uintptr_t{1} << 46;
  for (size_t offset = 0; offset + sizeof(void*) <= argument.size(); offset += sizeof(void*)) {
    const void* pointer = nullptr;
    std::memcpy(&pointer, &argument[offset], sizeof pointer);
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    if (address < kLowestPointer || find(address, 0) != nullptr || !is_mapped(pointer)) continue;
    fault("byte {} of a kernel's argument points to host or freed memory", offset);
  }
}

DeviceAccess::DeviceAccess() { set_device_accessible(true); }
DeviceAccess::~DeviceAccess() { set_device_accessible(false); }

}  // namespace shardwise::emulator
