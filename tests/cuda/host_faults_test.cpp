// Host code with planted faults.
#include <cublas_v2.h>
#include <gmock/gmock.h>

#include "kernels/cuda/graph_cache.h"
#include "kernels/cuda/parcel.h"
#include "tests/cuda/emulator_fixture.h"

namespace shardwise::kernels::cuda {
namespace {

using testing::Each;
using testing::HasSubstr;
using testing::ThrowsMessage;

struct FillArguments {
  int value;
  int* numbers;
};

__global__ void fill(FillArguments arguments) { arguments.numbers[thread_index()] = arguments.value; }

class HostFaultsTest : public EmulatorTest {
 protected:
  void launch_fill(int value, int* target, const Grid& grid = {.threads = kCount}) const {
    launch(fill, grid, stream_.get(), FillArguments{value, target});
  }

  const PinnedMemory pinned_ = allocate_pinned(kCount * sizeof(int));
  const std::span<int> host_{reinterpret_cast<int*>(pinned_.get()), kCount};
  GraphCache graphs_{stream_};
};

TEST_F(HostFaultsTest, AGraphKeepsTheArgumentsThatItWasCapturedWith) {
  for (const int length : {1, 2, 3}) graphs_.run({}, {}, [&] { launch_fill(length, numbers()); });
  EXPECT_THAT(download(), Each(2));
}

TEST_F(HostFaultsTest, AGraphThatOutlivesItsMemory) {
  DeviceMemory memory = allocate_on_device(kCount * sizeof(int));
  const auto step = [&] {
    graphs_.run({}, {}, [&] { launch_fill(0, reinterpret_cast<int*>(memory.get())); });
    stream_.finish();
  };
  step();
  step();
  memory = allocate_on_device(kCount * sizeof(int));
  EXPECT_DEATH(step(), "host or freed memory");
}

TEST_F(HostFaultsTest, AWaitOrAnAllocationSpoilsACapture) {
  const std::function<void()> misdeeds[] = {[&] { stream_.finish(); }, [] { allocate_on_device(1); }};
  for (const auto& misdeed : misdeeds) {
    ASSERT_EQ(cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeThreadLocal), cudaSuccess);
    EXPECT_THAT(misdeed, ThrowsMessage<std::runtime_error>(HasSubstr("cudaErrorStreamCaptureUnsupported")));
    cudaGraph_t graph = nullptr;
    EXPECT_EQ(cudaStreamEndCapture(stream_.get(), &graph), cudaErrorStreamCaptureInvalidated);
  }
}

TEST_F(HostFaultsTest, AResultIsStaleUntilTheHostWaits) {
  launch_fill(5, numbers());
  stream_.download(host_.data(), numbers(), host_.size_bytes());
  EXPECT_EQ(host_[0], -1);
  stream_.finish();
  EXPECT_EQ(host_[0], 5);
}

TEST_F(HostFaultsTest, PinnedMemoryIsReadLateAndPageableMemoryAtOnce) {
  std::vector<int> pageable(kCount);
  for (const std::span<int> source : {host_, std::span(pageable)}) {
    std::ranges::fill(source, 1);
    stream_.upload(numbers(), source.data(), source.size_bytes());
    std::ranges::fill(source, 2);
    EXPECT_THAT(download(), Each(source.data() == host_.data() ? 2 : 1));
  }
}

TEST_F(HostFaultsTest, AParcelWaitsOnlyWhileItsUploadMayBeUnderWay) {
  Parcel parcel(stream_);
  const auto send = [&](int value) {
    parcel.start(kCount * sizeof(int));
    const int* const address = parcel.add(std::vector(kCount, value));
    parcel.upload();
    stream_.download(host_.data(), address, host_.size_bytes());
  };
  send(1);
  send(2);
  EXPECT_EQ(host_[0], 1);
  stream_.finish();
  stream_.download(host_.data(), numbers(), host_.size_bytes());
  send(3);
  EXPECT_EQ(host_[0], 2);
  stream_.finish();
}

TEST_F(HostFaultsTest, MemoryOnTheWrongSide) {
  std::vector<int> pageable(kCount);
  EXPECT_DEATH((launch_fill(0, pageable.data()), stream_.finish()), "host or freed memory");
  EXPECT_DEATH(*static_cast<volatile int*>(numbers()) = 0, "");
  EXPECT_THROW(stream_.upload(numbers() + 1, host_.data(), host_.size_bytes()), std::runtime_error);
}

TEST_F(HostFaultsTest, LaunchesBeyondTheLimits) {
  for (const Grid& grid : {Grid{.threads = 1025}, Grid{.threads = 0}, Grid{.rows = 65536, .threads = 1},
                           Grid{.threads = 1, .shared_bytes = (48 << 10) + 1}}) {
    EXPECT_THROW(launch_fill(0, numbers(), grid), std::runtime_error);
  }
}

TEST_F(HostFaultsTest, AFullGpuIsReportedWithAdvice) {
  EXPECT_THAT([] { allocate_on_device(emulator::settings().memory); },
              ThrowsMessage<std::runtime_error>(HasSubstr("--kv-memory")));
}

TEST_F(HostFaultsTest, ProductsThatCublasRefuses) {
  cublasHandle_t handle = nullptr;
  ASSERT_EQ(cublasCreate(&handle), CUBLAS_STATUS_SUCCESS);
  cublasSetStream(handle, stream_.get());
  const auto multiply = [&](cudaDataType a_type, cudaDataType b_type, int depth, int leading) {
    const float one = 1;
    return cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, 2, 2, depth, &one, numbers(), a_type, leading,
                        numbers(), b_type, leading, &one, numbers() + 64, CUDA_R_32F, 4, CUBLAS_COMPUTE_32F,
                        CUBLAS_GEMM_DEFAULT);
  };
  EXPECT_EQ(multiply(CUDA_R_16BF, CUDA_R_16BF, 8, 8), CUBLAS_STATUS_SUCCESS);
  EXPECT_EQ(multiply(CUDA_R_16F, CUDA_R_16F, 16, 8), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT_EQ(multiply(CUDA_R_16F, CUDA_R_32F, 8, 8), CUBLAS_STATUS_NOT_SUPPORTED);
  EXPECT_DEATH((multiply(CUDA_R_32F, CUDA_R_32F, 8, 128), stream_.finish()), "not within an allocation");
  emulator::settings().gpus = {{.architecture = 75}};
  EXPECT_EQ(multiply(CUDA_R_16BF, CUDA_R_16BF, 8, 8), CUBLAS_STATUS_NOT_SUPPORTED);
  cublasDestroy(handle);
}

}  // namespace
}  // namespace shardwise::kernels::cuda
