// Several arrays that cross between the host and the GPU in one copy.
#pragma once

#include <algorithm>
#include <vector>

#include "kernels/cuda/stream.h"
#include "kernels/range.h"

namespace shardwise::kernels::cuda {

// Pinned memory with a twin on the GPU. An array's address depends only on the sizes of those before it.
class Parcel {
 public:
  // The most that so many elements take.
  template <typename Element>
  static constexpr size_t room_for(size_t count) {
    return round_up(count * sizeof(Element), 16);
  }

  explicit Parcel(const Stream& stream) : stream_(stream) {}

  // Empties the parcel, once any upload has left it. Addresses stay as they were unless it has to grow.
  void start(size_t bytes) {
    if (finishes_at_upload_ == stream_.finishes() || bytes > capacity_) stream_.finish();
    size_ = 0;
    if (bytes <= capacity_) return;
    capacity_ = bytes + bytes / 2;
    host_ = allocate_pinned(capacity_);
    device_ = allocate_on_device(capacity_);
  }

  // Both return the array's address on the GPU.
  template <typename Element>
  Element* add_room(size_t count) {
    std::byte* const address = device_.get() + size_;
    size_ += room_for<Element>(count);
    return reinterpret_cast<Element*>(address);
  }

  template <typename Element>
  const Element* add(const std::vector<Element>& elements) {
    Element* const address = add_room<Element>(elements.size());
    std::copy(elements.begin(), elements.end(), on_host(address));
    return address;
  }

  template <typename Element>
  Element* on_host(Element* address) const {
    return reinterpret_cast<Element*>(host_.get() +
                                      (reinterpret_cast<const std::byte*>(address) - device_.get()));
  }

  void upload() {
    stream_.upload(device_.get(), host_.get(), size_);
    finishes_at_upload_ = stream_.finishes();
  }

  // Returns when the contents have arrived.
  void download() const {
    stream_.download(host_.get(), device_.get(), size_);
    stream_.finish();
  }

 private:
  const Stream& stream_;
  PinnedMemory host_;
  DeviceMemory device_;
  size_t capacity_ = 0;
  size_t size_ = 0;
  int64_t finishes_at_upload_ = -1;
};

}  // namespace shardwise::kernels::cuda
