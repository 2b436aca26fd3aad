// What a replica would hold and how wide it should be, from config.json alone.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "worker/resources/memory_plan.h"

namespace shardwise::worker {

struct Machine {
  std::vector<Gpu> gpus;  // If there are none, the ranks share the host's memory.
  uint64_t host_memory = 0;
  int32_t numa_nodes = 1;
};

struct RankPlan {
  RankMemory memory;
  uint64_t streamed_bytes = 0;  // The weights that every decoded token reads.
};

struct ReplicaPlan {
  std::vector<RankPlan> ranks;
  kernels::DType precision = kernels::DType::kF32;
  kernels::DType activation_type = kernels::DType::kF32;  // On rank 0.
  int32_t all_reduces = 0;                                // For each decoded token.
  int32_t context_length = 0;
  int32_t blocks = 0;
  std::string shortage;  // Empty if it fits.

  [[nodiscard]] int32_t cache_tokens() const { return blocks * kernels::kBlockTokens; }
  // The time that one token's weights take to come from memory. `host_bandwidth` is for ranks without a GPU.
  [[nodiscard]] double streaming_seconds(double host_bandwidth = 0) const;
};

// What a plan sets aside on a GPU for CUDA's context, cuBLAS and NCCL. A running rank measures it.
uint64_t reserved_memory(const Gpu& gpu);

// `model` is a folder or a config.json. Throws if the machine or the model is too small for so many ranks.
ReplicaPlan plan_replica(const std::filesystem::path& model, const ReplicaOptions& options,
                         const Machine& machine, int32_t ranks);

// On the CPU, a rank for each NUMA node. On GPUs, the fastest width for one prompt, and otherwise the
// narrowest with a useful KV cache; if there is no such width, the widest.
int32_t choose_width(const std::filesystem::path& model, const ReplicaOptions& options,
                     const Machine& machine, Workload workload);

}  // namespace shardwise::worker
