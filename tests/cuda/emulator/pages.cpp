#include "tests/cuda/emulator/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <string>

#include "tests/cuda/emulator/fault.h"

namespace shardwise::emulator {
namespace {

constexpr int kReadWrite = PROT_READ | PROT_WRITE;
constexpr size_t kPoisonBytes = 4 << 20;

std::byte* map(std::byte* place, size_t bytes, int access, int file = -1) {
  const int flags =
      MAP_PRIVATE | MAP_NORESERVE | (place != nullptr ? MAP_FIXED : 0) | (file < 0 ? MAP_ANONYMOUS : 0);
  void* const pages = mmap(place, bytes, access, flags, file, 0);
  if (pages == MAP_FAILED) fault("cannot map {} bytes: {}", bytes, std::strerror(errno));
  return static_cast<std::byte*>(pages);
}

int make_poison_file() {
  const int file = memfd_create("poison", MFD_CLOEXEC);
  const std::string poison(kPoisonBytes, '\xFF');
  if (write(file, poison.data(), poison.size()) != std::ssize(poison)) {
    fault("cannot make a file in memory: {}", std::strerror(errno));
  }
  return file;
}

size_t offset_in_page(const void* address) { return reinterpret_cast<uintptr_t>(address) % page_bytes(); }

}  // namespace

size_t page_bytes() { return getpagesize(); }

std::byte* reserve_pages(size_t bytes) {
  return map(nullptr, bytes + 2 * page_bytes(), PROT_NONE) + page_bytes();
}

void map_zeros(std::byte* pages, size_t bytes) { map(pages, bytes, kReadWrite); }

void map_poison(std::byte* pages, size_t bytes) {
  static const int file = make_poison_file();
  for (size_t done = 0; done < bytes; done += kPoisonBytes) {
    map(pages + done, std::min(kPoisonBytes, bytes - done), kReadWrite, file);
  }
}

void discard_pages(std::byte* pages, size_t bytes) { map(pages, bytes, PROT_NONE); }

void set_accessible(std::byte* pages, size_t bytes, bool accessible) {
  if (mprotect(pages, bytes, accessible ? kReadWrite : PROT_NONE) != 0) {
    fault("cannot protect memory: {}", std::strerror(errno));
  }
}

void fill(std::byte* start, int value, size_t bytes) {
  if (value != 0 || bytes < 4 * page_bytes()) {
    std::memset(start, value, bytes);
    return;
  }
  const size_t head = page_bytes() - offset_in_page(start);
  const size_t tail = offset_in_page(start + bytes);
  std::memset(start, 0, head);
  map_zeros(start + head, bytes - head - tail);
  std::memset(start + bytes - tail, 0, tail);
}

bool is_mapped(const void* address) {
  auto* const page = const_cast<std::byte*>(static_cast<const std::byte*>(address)) - offset_in_page(address);
  unsigned char resident = 0;
  return mincore(page, 1, &resident) == 0;
}

}  // namespace shardwise::emulator
