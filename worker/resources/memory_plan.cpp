#include "worker/resources/memory_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace shardwise::worker {
namespace {

// The engine keeps a record of every block, and a tiny model's would otherwise number millions.
constexpr uint64_t kMostBlocks = 1 << 20;
constexpr uint64_t kMostDefaultBlocks = 1 << 14;
// The prefix cache fills whatever it is given in the end, so by default it leaves most memory to others.
constexpr uint64_t kDefaultShareDivisor = 4;
// In some virtual machines the first write to a page takes as long as computing its contents.
constexpr uint64_t kMostCommittedBytes = 1 << 30;
constexpr uint64_t kMostCommittedBlocks = 1 << 12;

struct HostMemory {
  uint64_t allowed = UINT64_MAX;
  uint64_t fixed = 0;  // Weights and working memory.
  uint64_t block = 0;  // One block on each of its ranks.
};

std::map<std::string, HostMemory> sum_by_host(std::span<const RankMemory> ranks, double fraction) {
  std::map<std::string, HostMemory> hosts;
  for (const RankMemory& rank : ranks) {
    HostMemory& host = hosts[rank.host];
    host.allowed =
        std::min(host.allowed, static_cast<uint64_t>(static_cast<double>(rank.available) * fraction));
    host.fixed += rank.footprint.weights + rank.footprint.working;
    host.block += rank.footprint.block;
  }
  return hosts;
}

uint64_t blocks_within(uint64_t kv_memory, std::span<const RankMemory> ranks) {
  uint64_t block_bytes = 0;
  for (const RankMemory& rank : ranks) block_bytes = std::max(block_bytes, rank.footprint.block);
  if (kv_memory < block_bytes) {
    throw std::runtime_error(fmt::format("--kv-memory is {} bytes, but one block of {} tokens takes {} bytes",
                                         kv_memory, kernels::kBlockTokens, block_bytes));
  }
  return kv_memory / block_bytes;
}

std::string bytes_text(double bytes) {
  return fmt::format("{:.0f} bytes ({:.2f} GiB)", bytes, bytes / (1 << 30));
}

}  // namespace

kernels::CacheSize plan_cache(std::span<const RankMemory> ranks, const ReplicaOptions& options,
                              int32_t context_length) {
  const uint64_t least_blocks = options.kv_memory ? blocks_within(*options.kv_memory, ranks) : 1;
  const uint64_t context_blocks = kernels::divide_up(context_length, kernels::kBlockTokens);
  uint64_t room = UINT64_MAX;
  uint64_t committed = options.commit_kv_memory ? kMostCommittedBlocks : 0;
  for (const auto& [name, host] : sum_by_host(ranks, options.memory_fraction)) {
    const uint64_t host_room = (host.allowed - std::min(host.fixed, host.allowed)) / host.block;
    if (host_room < least_blocks) {
      const double cache = static_cast<double>(least_blocks) * static_cast<double>(host.block);
      throw std::runtime_error(fmt::format(
          "not enough memory on {}: {} are needed, of which {} for the KV cache (--kv-memory), and {} are "
          "available (--memory-fraction {} of what is free)",
          name, bytes_text(static_cast<double>(host.fixed) + cache), bytes_text(cache),
          bytes_text(static_cast<double>(host.allowed)), options.memory_fraction));
    }
    room = std::min(room, host_room);
    committed = std::min(committed, kMostCommittedBytes / host.block);
  }
  const uint64_t usual = std::max(std::min(room / kDefaultShareDivisor, kMostDefaultBlocks), context_blocks);
  const uint64_t blocks = std::min({options.kv_memory ? least_blocks : usual, room, kMostBlocks});
  return {.blocks = static_cast<int32_t>(blocks),
          .committed_blocks = static_cast<int32_t>(std::min(committed, blocks))};
}

}  // namespace shardwise::worker
