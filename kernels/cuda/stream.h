// A CUDA stream on which no wait is unbounded.
#pragma once

#include <chrono>
#include <functional>

#include "kernels/cuda/handles.h"

namespace shardwise::kernels::cuda {

using Seconds = std::chrono::duration<double>;

// Calls `done` until it returns true, which is then the result, or until the time is up.
bool poll_until(const std::function<bool()>& done, Seconds timeout);

class Stream {
 public:
  // `check_peers` throws if another rank has failed, which would leave a collective waiting for ever.
  Stream(Seconds timeout, std::function<void()> check_peers);

  [[nodiscard]] cudaStream_t get() const { return stream_.get(); }

  // These return at once. Pinned memory must then be left alone until the copy has run.
  void upload(void* device, const void* host, size_t bytes) const;
  void download(void* host, const void* device, size_t bytes) const;
  void clear(void* device, size_t bytes) const;

  // Waits for all the work so far. Throws if it fails, a peer fails, or the time is up.
  void finish() const;
  // How often that has succeeded.
  [[nodiscard]] int64_t finishes() const { return finishes_; }

 private:
  Seconds timeout_;
  std::function<void()> check_peers_;
  Handle<cudaStream_t, cudaStreamDestroy> stream_;
  mutable int64_t finishes_ = 0;
};

}  // namespace shardwise::kernels::cuda
