// Large allocations, straight from the kernel.
#pragma once

#include <cstddef>
#include <memory>

namespace shardwise::kernels::cpu {

// Zeroed memory on huge pages where the system allows. A page is committed when it is first written.
class Pages {
 public:
  static constexpr size_t kHugePageBytes = 2 << 20;

  Pages() = default;
  explicit Pages(size_t bytes);

  [[nodiscard]] std::byte* data() const { return data_; }

 private:
  struct Unmap {
    size_t bytes;
    void operator()(void* address) const;
  };

  std::unique_ptr<void, Unmap> mapping_{nullptr, Unmap{0}};
  std::byte* data_ = nullptr;
};

}  // namespace shardwise::kernels::cpu
