#include "comm/collectives/nccl/nccl_reducer.h"

#include <fmt/core.h>
#include <nccl.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "kernels/cuda/watchdog.h"

namespace shardwise::collectives {
namespace {

using namespace kernels::cuda;

constexpr const char* kUsualCauses =
    "The usual causes: peer-to-peer access that is reported but broken (try NCCL_P2P_DISABLE=1); a small "
    "/dev/shm (give a container --shm-size=1g, or try NCCL_SHM_DISABLE=1); the wrong network interface (set "
    "NCCL_SOCKET_IFNAME). NCCL_DEBUG=INFO shows more";

// The communicator does not block, so that every wait can have a deadline.
class NcclReducer final : public DeviceReducer {
 public:
  explicit NcclReducer(Seconds timeout) : timeout_(timeout), watchdog_(timeout) {}

  ~NcclReducer() override {
    if (communicator_ == nullptr) return;
    const Watchdog::Guard guard(watchdog_, "closing NCCL");
    try {
      settle(ncclCommFinalize(communicator_), "closing");
      ncclCommDestroy(communicator_);
    } catch (const std::runtime_error&) {
      abort();
    }
  }

  void connect(Group& group) {
    const ncclUniqueId id = share_id(group);
    const Stream stream(timeout_, [this] { check_peers(); });
    const DeviceMemory values = allocate_on_device(kTestFloats * sizeof(float));
    const PinnedMemory copy = allocate_pinned(kTestFloats * sizeof(float));
    try {
      ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
      config.blocking = 0;
      settle(ncclCommInitRankConfig(&communicator_, group.size(), id, group.rank(), &config), "connecting");
      // NCCL connects lazily, and chooses its route by the size. Trying both ends also makes it take its
      // buffers before the KV cache takes the rest.
      for (const size_t count : {size_t{1024}, kTestFloats}) {
        test(group, stream, reinterpret_cast<float*>(values.get()),
             {reinterpret_cast<float*>(copy.get()), count});
      }
    } catch (const std::runtime_error& error) {
      // Before the buffers are freed, which would wait for a stuck kernel.
      const Watchdog::Guard guard(watchdog_, "abandoning NCCL after its self-test failed");
      abort();
      throw std::runtime_error(
          fmt::format("the GPUs failed their start-up self-test: {}. {}", error.what(), kUsualCauses));
    }
  }

  void all_reduce(float* values, size_t count, cudaStream_t stream) override {
    settle(ncclAllReduce(values, values, count, ncclFloat32, ncclSum, communicator_, stream), "summing");
  }

  void check_peers() override { check_status(state(), "summing"); }

 private:
  static constexpr size_t kTestFloats = 1 << 21;

  // The leader takes part even if it has failed, so that the ranks stay in step.
  ncclUniqueId share_id(Group& group) const {
    struct {
      ncclResult_t status;
      ncclUniqueId id;
    } leader{};
    if (group.is_leader()) leader.status = ncclGetUniqueId(&leader.id);
    auto* const bytes = reinterpret_cast<char*>(&leader);
    group.all_gather({bytes, sizeof leader}).front().copy(bytes, sizeof leader);
    if (leader.status != ncclSuccess) {
      throw std::runtime_error(
          fmt::format("NCCL cannot start: {}. {}", ncclGetErrorString(leader.status), kUsualCauses));
    }
    return leader.id;
  }

  void test(const Group& group, const Stream& stream, float* device, std::span<float> host) {
    const Watchdog::Guard guard(watchdog_, "testing the link between the GPUs (try NCCL_P2P_DISABLE=1)");
    std::ranges::fill(host, static_cast<float>(group.rank() + 1));
    stream.upload(device, host.data(), host.size_bytes());
    all_reduce(device, host.size(), stream.get());
    stream.download(host.data(), device, host.size_bytes());
    stream.finish();
    const int32_t expected = group.size() * (group.size() + 1) / 2;
    if (std::ranges::count(host, static_cast<float>(expected)) != std::ssize(host)) {
      throw std::runtime_error("an all-reduce gave a wrong sum");
    }
  }

  [[nodiscard]] ncclResult_t state() const {
    ncclResult_t state = ncclSuccess;
    const ncclResult_t status = ncclCommGetAsyncError(communicator_, &state);
    return status != ncclSuccess ? status : state;
  }

  void check_status(ncclResult_t status, const char* doing) const {
    if (status == ncclSuccess || status == ncclInProgress) return;
    throw std::runtime_error(
        fmt::format("NCCL failed while {}, so another rank or the link to it is down: {} {}", doing,
                    ncclGetErrorString(status), ncclGetLastError(communicator_)));
  }

  // A call may leave its work to one of NCCL's threads. Nothing else may join the stream until that has
  // launched.
  void settle(ncclResult_t status, const char* doing) const {
    if (status == ncclInProgress &&
        !poll_until([&] { return (status = state()) != ncclInProgress; }, timeout_)) {
      throw std::runtime_error(
          fmt::format("NCCL was still {} after {:g} s (--gpu-timeout)", doing, timeout_.count()));
    }
    check_status(status, doing);
  }

  void abort() {
    if (communicator_ != nullptr) ncclCommAbort(std::exchange(communicator_, nullptr));
  }

  Seconds timeout_;
  Watchdog watchdog_;
  ncclComm_t communicator_ = nullptr;
};

}  // namespace

std::unique_ptr<DeviceReducer> connect_gpus(Group& group, Seconds timeout) {
  auto reducer = std::make_unique<NcclReducer>(timeout);
  reducer->connect(group);
  return reducer;
}

}  // namespace shardwise::collectives
