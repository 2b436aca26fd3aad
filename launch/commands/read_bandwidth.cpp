#include "launch/commands/read_bandwidth.h"

#include <sys/mman.h>

#include <algorithm>
#include <barrier>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <thread>
#include <vector>

namespace shardwise::launch {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kHugePage = 2 << 20;
constexpr size_t kCacheLine = 64;
constexpr size_t kLeastBytes = size_t{1} << 30;
constexpr size_t kLeastBytesPerThread = 32 << 20;
constexpr int kPasses = 8;
// A core keeps more reads in flight when its prefetchers follow several sequences.
constexpr size_t kSequences = 4;

// One load brings in a whole cache line, so the width of the machine's vectors does not matter.
void read_every_line(const volatile char* bytes, size_t size) {
  const size_t length = size / kSequences;
  for (size_t offset = 0; offset < length; offset += kCacheLine) {
    for (size_t sequence = 0; sequence < kSequences; ++sequence) {
      [[maybe_unused]] const char byte = bytes[sequence * length + offset];
    }
  }
}

}  // namespace

double measure_read_bandwidth(int threads) {
  const size_t share = std::max(kLeastBytes / threads, kLeastBytesPerThread) / kHugePage * kHugePage;
  const size_t size = share * threads;
  const std::unique_ptr<char, decltype(&std::free)> memory(
      static_cast<char*>(std::aligned_alloc(kHugePage, size)), std::free);
  if (!memory) throw std::bad_alloc();
  madvise(memory.get(), size, MADV_HUGEPAGE);

  std::vector<Clock::time_point> laps;
  laps.reserve(kPasses + 1);
  std::barrier all_arrived(threads, [&]() noexcept { laps.push_back(Clock::now()); });
  const auto read_share = [&](char* bytes) {
    std::memset(bytes, 1, share);  // The first touch puts a page on this thread's NUMA node.
    all_arrived.arrive_and_wait();
    for (int pass = 0; pass < kPasses; ++pass) {
      read_every_line(bytes, share);
      all_arrived.arrive_and_wait();
    }
  };
  std::vector<std::thread> readers;
  for (int thread = 0; thread < threads; ++thread)
    readers.emplace_back(read_share, memory.get() + thread * share);
  for (std::thread& reader : readers) reader.join();

  std::chrono::duration<double> best = laps[1] - laps[0];
  for (int pass = 1; pass < kPasses; ++pass)
    best = std::min<decltype(best)>(best, laps[pass + 1] - laps[pass]);
  return static_cast<double>(size) / best.count();
}

}  // namespace shardwise::launch
