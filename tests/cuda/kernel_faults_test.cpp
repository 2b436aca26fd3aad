// Kernels with planted faults, most of them beside a sound twin.
#include <gmock/gmock.h>

#include <numeric>

#include "kernels/cuda/device/ptx.cuh"
#include "kernels/cuda/device/reductions.cuh"
#include "tests/cuda/emulator_fixture.h"

namespace shardwise::kernels::cuda {
namespace {

using testing::Each;

int* shared_numbers() { return static_cast<int*>(ptx::shared_memory()); }

class KernelFaultsTest : public EmulatorTest {
 protected:
  static std::vector<int> counting() {
    std::vector<int> values(kCount);
    std::iota(values.begin(), values.end(), 0);
    return values;
  }

  // Both should leave 0, 1, 2...
  void expect_caught(void (*sound)(int*), void (*faulty)(int*)) {
    for (const char* order : {"forward", "reverse", "1", "2", "3"}) {
      emulator::settings().order = order;
      EXPECT_EQ(run(sound), counting()) << order;
#ifdef __SANITIZE_THREAD__
      // A race, or else a wrong answer.
      EXPECT_DEATH(std::_Exit(run(faulty) != counting()), "") << order;
#else
      EXPECT_NE(run(faulty), counting()) << order;
#endif
    }
  }
};

// Threads swap numbers with a partner in another warp, or in their own.
template <int kDistance, bool kSound>
__global__ void swap_through_shared_memory(int* numbers) {
  shared_numbers()[thread_index() ^ kDistance] = thread_index() ^ kDistance;
  if (kSound) kDistance < kWarpSize ? __syncwarp() : __syncthreads();
  numbers[thread_index()] = shared_numbers()[thread_index()];
}

TEST_F(KernelFaultsTest, AMissingBarrierBeforeARead) {
  expect_caught(swap_through_shared_memory<64, true>, swap_through_shared_memory<64, false>);
}

TEST_F(KernelFaultsTest, AMissingWarpBarrier) {
  expect_caught(swap_through_shared_memory<1, true>, swap_through_shared_memory<1, false>);
}

template <bool kSound>
__global__ void reuse_shared_memory(int* numbers) {
  swap_through_shared_memory<64, true>(numbers);
  if (kSound) __syncthreads();
  shared_numbers()[thread_index() ^ 64] = -7;
}

TEST_F(KernelFaultsTest, AMissingBarrierBeforeAWrite) {
  expect_caught(reuse_shared_memory<true>, reuse_shared_memory<false>);
}

template <bool kWaits>
__global__ void copy_asynchronously(int* numbers) {
  numbers[thread_index()] = shared_numbers()[thread_index()] = thread_index();
  __syncthreads();
  if (thread_index() % 4 == 0)
    ptx::copy_async(&shared_numbers()[thread_index()], &numbers[thread_index()], true);
  if (kWaits) ptx::wait_for_copies();
  __syncthreads();
  numbers[thread_index()] = shared_numbers()[thread_index()];
}

TEST_F(KernelFaultsTest, AMissingWaitForAnAsynchronousCopy) {
  expect_caught(copy_asynchronously<true>, copy_asynchronously<false>);
}

#ifdef __SANITIZE_THREAD__
// A shuffle makes the lanes meet, so the numbers come out right, but it promises nothing about memory.
TEST_F(KernelFaultsTest, ARaceThatGivesTheRightAnswer) {
  const auto kernel = [](int* numbers) {
    shared_numbers()[thread_index() ^ 1] = 1;
    __shfl_xor_sync(kWholeWarp, 0, 1);
    numbers[thread_index()] = shared_numbers()[thread_index()];
  };
  EXPECT_DEATH(std::exit(run(kernel).empty()), "data race");
}
#endif

TEST_F(KernelFaultsTest, FreshMemoryIsPoisoned) {
  EXPECT_THAT(download(), Each(-1));
  run(swap_through_shared_memory<1, true>);
  EXPECT_THAT(run([](int* numbers) { numbers[thread_index()] = shared_numbers()[thread_index()]; }),
              Each(-1));
}

TEST_F(KernelFaultsTest, AccessPastTheEnd) {
  EXPECT_DEATH(run([](int* numbers) { numbers[thread_index() + 1] = 0; }), "");
  EXPECT_DEATH(run([](int*) { shared_numbers()[thread_index() + 1] = 0; }), "");
}

TEST_F(KernelFaultsTest, BadAddressesForAWideAccess) {
  EXPECT_DEATH(run([](int* numbers) { ptx::load_streaming(numbers + 1); }), "not aligned");
  EXPECT_DEATH(run([](int* numbers) { ptx::load_matrices(numbers); }), "wrong kind of memory");
}

TEST_F(KernelFaultsTest, Divergence) {
  EXPECT_DEATH(run([](int*) {
                 if (lane_index() < 16) __shfl_xor_sync(kWholeWarp, 0, 1);
                 __syncthreads();
               }),
               "a warp has diverged");
  EXPECT_DEATH(run([](int*) { __shfl_xor_sync(0xFFFF, 0, 1); }), "its own mask");
  EXPECT_DEATH(run([](int*) {
                 if (lane_index() < 16) ptx::load_matrices(shared_numbers());
               }),
               "needs the whole warp");
  const auto two_barriers = [](int*) {
    if (warp_index() == 0) return __syncthreads();
    __syncthreads();
  };
  EXPECT_DEATH(run(two_barriers), "a block has diverged");
}

TEST_F(KernelFaultsTest, AShuffleFromALaneThatHasExitedIsPoisoned) {
  const std::vector<int> values = run([](int* numbers) {
    if (lane_index() < 31) numbers[thread_index()] = __shfl_xor_sync(kWholeWarp, thread_index(), 1);
  });
  EXPECT_EQ(values[29], 28);
  EXPECT_EQ(values[30], -1);
}

TEST_F(KernelFaultsTest, AnInstructionThatTheGpuLacks) {
  emulator::settings().gpus = {{.architecture = 75}};
  EXPECT_DEATH(run(copy_asynchronously<true>), "lacks the instruction");
  emulator::settings().gpus = {{.architecture = 70}};
  EXPECT_DEATH(run([](int*) { ptx::load_matrices(shared_numbers()); }), "lacks the instruction");
}

TEST_F(KernelFaultsTest, EachOrderIsDifferent) {
  const auto take_tickets = [](int* numbers) {
    if (thread_index() == 0) shared_numbers()[0] = 0;
    __syncthreads();
    numbers[thread_index()] = atomicAdd(shared_numbers(), 1);
  };
  std::set<std::vector<int>> orders;
  for (const char* order : {"forward", "reverse", "1", "2"}) {
    emulator::settings().order = order;
    orders.insert(run(take_tickets));
  }
  EXPECT_EQ(orders.size(), 4);
  EXPECT_TRUE(orders.contains(counting()));
}

}  // namespace
}  // namespace shardwise::kernels::cuda
