// One GPU of each architecture that CUDA finds, whether the program is linked to the real one or the
// emulator.
#include <set>

#include "kernels/cuda/cuda_backend.h"
#include "tests/kernels/op_fixture.h"

namespace shardwise::kernels {
namespace {

using cuda::check;

// Takes the values to a reducer on the host and back, in stream order, so that a graph can capture it.
class HostRoundTrip final : public cuda::DeviceReducer {
 public:
  explicit HostRoundTrip(Reducer& reducer) : reducer_(reducer) {}

  void all_reduce(float* values, size_t count, cudaStream_t stream) override {
    if (count > kMostFloats) throw std::length_error("too many values for the test's reducer");
    Call& call = calls_.emplace_back(Call{reducer_, {reinterpret_cast<float*>(staging_.get()), count}});
    const auto reduce = [](void* data) {
      const Call& call = *static_cast<Call*>(data);
      call.reducer.all_reduce(call.values);
    };
    const size_t bytes = call.values.size_bytes();
    check(cudaMemcpyAsync(staging_.get(), values, bytes, cudaMemcpyDeviceToHost, stream), "fetching a sum");
    check(cudaLaunchHostFunc(stream, reduce, &call), "summing");
    check(cudaMemcpyAsync(values, staging_.get(), bytes, cudaMemcpyHostToDevice, stream), "returning a sum");
  }

  void check_peers() override {}

 private:
  static constexpr size_t kMostFloats = 1 << 18;

  struct Call {
    Reducer& reducer;
    std::span<float> values;
  };

  Reducer& reducer_;
  cuda::PinnedMemory staging_ = cuda::allocate_pinned(kMostFloats * sizeof(float));
  std::deque<Call> calls_;
};

}  // namespace

std::vector<BackendCase> backend_cases() {
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess) return {};
  std::vector<BackendCase> cases;
  std::set<int> architectures;
  for (int gpu = 0; gpu < count; ++gpu) {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, gpu), "reading a GPU's properties");
    const int architecture = properties.major * 10 + properties.minor;
    if (!architectures.insert(architecture).second) continue;
    const auto make = [gpu](int32_t threads, Reducer& reducer) {
      check(cudaSetDevice(gpu), "opening the GPU");
      return cuda::make_backend({.threads = threads}, std::make_unique<HostRoundTrip>(reducer));
    };
    add_each_precision({.name = "sm_" + std::to_string(architecture), .make = make}, cases);
  }
  return cases;
}

}  // namespace shardwise::kernels
