// Runs one block at a time, with the greatest skew that CUDA allows: a lane runs on until it must meet its
// warp, and a warp until it must meet its block.
#include <cstring>
#include <deque>

#include "kernels/range.h"
#include "tests/cuda/emulator/fault.h"
#include "tests/cuda/emulator/fiber.h"
#include "tests/cuda/emulator/memory.h"
#include "tests/cuda/emulator/order.h"
#include "tests/cuda/emulator/pages.h"
#include "tests/cuda/emulator/settings.h"
#include "tests/cuda/emulator/stream.h"
#include "tests/cuda/emulator/warp_ops.h"

uint3 threadIdx;
uint3 blockIdx;
dim3 blockDim;
dim3 gridDim;

namespace shardwise::emulator {
namespace {

constexpr int kMostThreads = 1024;
constexpr size_t kMostSharedBytes = 48 << 10;  // Without opting in, which is not modelled.
constexpr size_t kMostArgumentBytes = 4096;

void run_threads();

// A sanitizer's gate. Meetings alternate between the two halves, because the first thread to leave one may
// reach the next before the last has left.
using Gates = std::array<uint64_t, 2>;

struct Meeting {
  WarpOp op = WarpOp::kSync;
  uint32_t mask = 0;
  int line = 0;

  bool operator==(const Meeting&) const = default;
};

enum class State { kReady, kAtWarp, kAtBlock, kExited };

struct Warp;

struct Thread {
  Fiber fiber{run_threads};
  Warp* warp = nullptr;
  int lane = 0;
  uint3 index{};
  State state = State::kExited;
  Meeting meeting;
  int block_meetings = 0;
  int warp_syncs = 0;
  std::vector<PendingCopy> copies;
};

struct Warp {
  std::array<Thread, kLanes> threads;
  WarpRegisters registers;
  Gates gates{};

  Warp() {
    for (int lane = 0; lane < kLanes; ++lane) {
      threads[lane].warp = this;
      threads[lane].lane = lane;
    }
  }
};

struct Kernel {
  dim3 grid;
  dim3 block;
  size_t shared_bytes;
  int architecture;
  std::function<void()> thread;
};

struct Machine {
  std::deque<Warp> warps;
  Order order;
  std::byte* shared_end = nullptr;  // An inaccessible page.
  std::span<std::byte> shared;
  uint64_t start_gate = 0;
  uint64_t end_gate = 0;
  Gates block_gates{};
  const Kernel* kernel = nullptr;
  Thread* running = nullptr;
} machine;

void run_threads() {
  for (Thread& self = *machine.running;; self.fiber.suspend()) {
    acquire(&machine.start_gate);
    machine.kernel->thread();
    release(&machine.end_gate);
    self.state = State::kExited;
  }
}

uint3 position_in(dim3 shape, unsigned number) {
  return {number % shape.x, number / shape.x % shape.y, number / shape.x / shape.y};
}

// Runs the instruction that `first` waits for, if every lane that it names has come or exited.
bool try_to_meet(Warp& warp, const Thread& first) {
  uint32_t lanes = 0;
  for (const Thread& thread : warp.threads) {
    if ((first.meeting.mask >> thread.lane & 1) == 0 || thread.state == State::kExited) continue;
    if (thread.state != State::kAtWarp || thread.meeting != first.meeting) return false;
    lanes |= 1U << thread.lane;
  }
  execute(first.meeting.op, lanes, warp.registers);
  for (Thread& thread : warp.threads) {
    if ((lanes >> thread.lane & 1) != 0) thread.state = State::kReady;
  }
  return true;
}

// Until each lane has exited or waits for the block.
void run_warp(Warp& warp) {
  std::array<int, kLanes> turns{};
  machine.order.deal(turns);
  for (bool met = true; met;) {
    for (const int lane : turns) {
      Thread& thread = warp.threads[lane];
      if (thread.state != State::kReady) continue;
      machine.running = &thread;
      threadIdx = thread.index;
      thread.fiber.resume();
    }
    met = false;
    for (const Thread& thread : warp.threads)
      met |= thread.state == State::kAtWarp && try_to_meet(warp, thread);
  }
  for (const Thread& thread : warp.threads) {
    if (thread.state != State::kAtWarp) continue;
    fault("a warp has diverged: lane {} waits at line {} for lanes that are elsewhere", thread.lane,
          thread.meeting.line);
  }
}

// False if every thread has exited.
bool open_barrier(int warps) {
  int line = 0;
  for (int warp = 0; warp < warps; ++warp) {
    for (Thread& thread : machine.warps[warp].threads) {
      if (thread.state != State::kAtBlock) continue;
      if (line != 0 && line != thread.meeting.line) {
        fault("a block has diverged: it waits at the barriers of lines {} and {}", line, thread.meeting.line);
      }
      line = thread.meeting.line;
      thread.state = State::kReady;
    }
  }
  return line != 0;
}

void run_block() {
  const int threads = static_cast<int>(blockDim.x * blockDim.y * blockDim.z);
  const int warps = kernels::divide_up(threads, kLanes);
  while (std::ssize(machine.warps) < warps) machine.warps.emplace_back();
  for (int number = 0; number < threads; ++number) {
    Thread& thread = machine.warps[number / kLanes].threads[number % kLanes];
    thread.index = position_in(blockDim, number);
    thread.state = State::kReady;
    thread.block_meetings = thread.warp_syncs = 0;
    thread.copies.clear();
  }
  std::memset(machine.shared.data(), 0xFF, machine.shared.size());

  std::vector<int> turns(warps);
  release(&machine.start_gate);
  do {
    machine.order.deal(turns);
    for (const int warp : turns) run_warp(machine.warps[warp]);
  } while (open_barrier(warps));
  acquire(&machine.end_gate);
}

void run_kernel(const Kernel& kernel) {
  if (machine.shared_end == nullptr) {
    const size_t bytes = kernels::round_up(kMostSharedBytes, static_cast<int64_t>(page_bytes()));
    machine.shared_end = reserve_pages(bytes) + bytes;
    map_zeros(machine.shared_end - bytes, bytes);
  }
  machine.shared = {machine.shared_end - kernels::round_up(kernel.shared_bytes, 16), kernel.shared_bytes};
  machine.kernel = &kernel;
  machine.order.choose(settings().order);
  gridDim = kernel.grid;
  blockDim = kernel.block;
  std::vector<int> turns(size_t{gridDim.x} * gridDim.y * gridDim.z);
  machine.order.deal(turns);
  for (const int block : turns) {
    blockIdx = position_in(gridDim, block);
    run_block();
  }
}

bool is_within(dim3 shape, dim3 limit) {
  return shape.x - 1 < limit.x && shape.y - 1 < limit.y && shape.z - 1 < limit.z;
}

// Suspends the running thread until the scheduler finds its meeting complete.
void wait(State state, const Meeting& meeting, uint64_t* gate) {
  Thread& self = *machine.running;
  self.state = state;
  self.meeting = meeting;
  if (gate != nullptr) release(gate);
  self.fiber.suspend();
  if (gate != nullptr) acquire(gate);
}

}  // namespace

cudaError_t launch(const cudaLaunchConfig_t& config, std::span<const std::byte> argument,
                   std::function<void()> thread) {
  const dim3 block = config.blockDim;
  if (!is_within(config.gridDim, {INT32_MAX, 65535, 65535}) ||
      !is_within(block, {kMostThreads, kMostThreads, 64}) || block.x * block.y * block.z > kMostThreads) {
    return cudaErrorInvalidConfiguration;
  }
  if (config.dynamicSmemBytes > kMostSharedBytes || argument.size() > kMostArgumentBytes) {
    return cudaErrorInvalidValue;
  }
  if (config.numAttrs != 0) fault("launch attributes are not modelled");
  const Kernel kernel{config.gridDim, block, config.dynamicSmemBytes, current_gpu().architecture,
                      std::move(thread)};
  return enqueue(config.stream, [kernel, bytes = std::vector(argument.begin(), argument.end())] {
    check_pointers_in(bytes);
    run_kernel(kernel);
    return true;
  });
}

int architecture() { return machine.kernel->architecture; }
std::span<std::byte> shared_memory() { return machine.shared; }
std::vector<PendingCopy>& pending_copies() { return machine.running->copies; }

void trap(const char* reason) {
  fault("{} (sm_{}, block {},{}, thread {})", reason, architecture(), blockIdx.x, blockIdx.y, threadIdx.x);
}

void meet_block(int line) {
  wait(State::kAtBlock, {.line = line}, &machine.block_gates[machine.running->block_meetings++ % 2]);
}

uint4 meet_warp(WarpOp op, uint32_t mask, const Operands& operands, int line) {
  Thread& self = *machine.running;
  if ((mask >> self.lane & 1) == 0) trap("a lane is missing from its own mask");
  self.warp->registers.operands[self.lane] = operands;
  wait(State::kAtWarp, {op, mask, line},
       op == WarpOp::kSync ? &self.warp->gates[self.warp_syncs++ % 2] : nullptr);
  return self.warp->registers.results[self.lane];
}

}  // namespace shardwise::emulator
