#include "kernels/cpu/pages.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <cerrno>
#include <system_error>

namespace shardwise::kernels::cpu {

Pages::Pages(size_t bytes) {
  size_t mapped = bytes + kHugePageBytes;
  void* address =
      mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address == MAP_FAILED) {
    throw std::system_error(errno, std::generic_category(), fmt::format("cannot map {} bytes", bytes));
  }
  mapping_ = {address, Unmap{mapped}};
  data_ = static_cast<std::byte*>(std::align(kHugePageBytes, bytes, address, mapped));
  madvise(data_, bytes, MADV_HUGEPAGE);  // Only advice: small pages work too.
}

void Pages::Unmap::operator()(void* address) const { munmap(address, bytes); }

}  // namespace shardwise::kernels::cpu
