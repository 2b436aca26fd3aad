#include "worker/resources/memory_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "worker/devices/gpu_search.h"

namespace shardwise::worker {
namespace {

// The engine keeps a record of every block, and a tiny model's would otherwise number millions.
constexpr uint64_t kMostBlocks = 1 << 20;
constexpr uint64_t kMostDefaultBlocks = 1 << 14;
// The prefix cache fills whatever it is given in the end, so by default it leaves most of a host's memory
// to others. A GPU's is all for the model.
constexpr uint64_t kDefaultShareDivisor = 4;
// In some virtual machines the first write to a page takes as long as computing its contents.
constexpr uint64_t kMostCommittedBytes = 1 << 30;
constexpr uint64_t kMostCommittedBlocks = 1 << 12;

// The memory of one host or one GPU, and what the ranks that draw on it need.
struct Pool {
  std::string name;
  uint64_t allowed = UINT64_MAX;
  uint64_t fixed = 0;  // Weights and working memory.
  uint64_t block = 0;  // One block on each of its ranks.
};

std::map<std::string, Pool> sum_by_pool(std::span<const RankMemory> ranks, double fraction) {
  std::map<std::string, Pool> pools;
  for (const RankMemory& rank : ranks) {
    Pool& pool = pools[rank.gpu ? rank.host + " " + rank.gpu->uuid : rank.host];
    pool.name = rank.gpu ? name_of(*rank.gpu) + " of " + rank.host : rank.host;
    pool.allowed =
        std::min(pool.allowed, static_cast<uint64_t>(static_cast<double>(rank.available) * fraction));
    pool.fixed += rank.footprint.weights + rank.footprint.working;
    pool.block += rank.footprint.block;
  }
  return pools;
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

MemoryShortage shortage(const Pool& pool, uint64_t blocks, double fraction, bool on_gpus) {
  const double cache = static_cast<double>(blocks) * static_cast<double>(pool.block);
  return MemoryShortage(fmt::format(
      "not enough memory on {}: {} are needed, of which {} for the KV cache (--kv-memory), and {} are "
      "available (--memory-fraction {} of what is free){}",
      pool.name, bytes_text(static_cast<double>(pool.fixed) + cache), bytes_text(cache),
      bytes_text(static_cast<double>(pool.allowed)), fraction,
      on_gpus
          ? ". Spread the model over more GPUs (--ranks), or stop the other programs that nvidia-smi lists"
          : ""));
}

}  // namespace

kernels::CacheSize plan_cache(std::span<const RankMemory> ranks, const ReplicaOptions& options,
                              int32_t context_length) {
  const bool on_gpus = ranks.front().gpu.has_value();
  const uint64_t least_blocks = options.kv_memory ? blocks_within(*options.kv_memory, ranks) : 1;
  const uint64_t context_blocks = kernels::divide_up(context_length, kernels::kBlockTokens);
  uint64_t room = UINT64_MAX;
  uint64_t committed = options.workload == Workload::kOnePrompt ? 0 : kMostCommittedBlocks;
  for (const auto& [key, pool] : sum_by_pool(ranks, options.memory_fraction)) {
    const uint64_t pool_room = (pool.allowed - std::min(pool.fixed, pool.allowed)) / pool.block;
    if (pool_room < least_blocks) throw shortage(pool, least_blocks, options.memory_fraction, on_gpus);
    room = std::min(room, pool_room);
    committed = std::min(committed, kMostCommittedBytes / pool.block);
  }
  const uint64_t usual =
      on_gpus ? room : std::max(std::min(room / kDefaultShareDivisor, kMostDefaultBlocks), context_blocks);
  const uint64_t blocks = std::min({options.kv_memory ? least_blocks : usual, room, kMostBlocks});
  return {.blocks = static_cast<int32_t>(blocks),
          .committed_blocks = static_cast<int32_t>(on_gpus ? blocks : std::min(committed, blocks))};
}

}  // namespace shardwise::worker
