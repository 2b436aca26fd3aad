#include "kernels/cuda/stream.h"

#include <fmt/core.h>

#include <stdexcept>
#include <thread>

namespace shardwise::kernels::cuda {

// A decode step must be noticed within microseconds; only a wait that is already long can afford to nap.
bool poll_until(const std::function<bool()>& done, Seconds timeout) {
  constexpr std::chrono::milliseconds kEagerTime{200};
  const auto start = std::chrono::steady_clock::now();
  while (!done()) {
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > timeout) return false;
    waited < kEagerTime ? std::this_thread::yield()
                        : std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return true;
}

Stream::Stream(Seconds timeout, std::function<void()> check_peers)
    : timeout_(timeout), check_peers_(std::move(check_peers)) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  stream_.reset(stream);
}

void Stream::upload(void* device, const void* host, size_t bytes) const {
  if (bytes > 0)
    check(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, get()), "copying to the GPU");
}

void Stream::download(void* host, const void* device, size_t bytes) const {
  if (bytes > 0)
    check(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, get()), "copying from the GPU");
}

void Stream::clear(void* device, size_t bytes) const {
  if (bytes > 0) check(cudaMemsetAsync(device, 0, bytes, get()), "clearing GPU memory");
}

void Stream::finish() const {
  const auto done = [&] {
    const cudaError_t status = cudaStreamQuery(get());
    if (status != cudaErrorNotReady) check(status, "running a step");
    check_peers_();
    return status == cudaSuccess;
  };
  if (!poll_until(done, timeout_)) {
    throw std::runtime_error(fmt::format(
        "the GPU did not finish within {:g} s (--gpu-timeout): another rank may have died or hung",
        timeout_.count()));
  }
  ++finishes_;
}

}  // namespace shardwise::kernels::cuda
