// One rank of a replica, from joining its peers to its exit.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "kernels/dtype.h"

namespace shardwise::worker {

enum class Device : uint8_t { kAuto, kCpu, kCuda };

// It decides how the KV cache takes a host's memory, whose pages cost time when they are first written.
enum class Workload : uint8_t {
  kServer,     // Commits the start of the cache at once. Old prompts may then fill the rest.
  kBatch,      // Commits the same, and goes beyond it only for running requests, so memory stays level.
  kOnePrompt,  // Commits nothing, and starts sooner.
};

// How a replica runs its model. A field left empty is chosen from the machine and the checkpoint.
struct ReplicaOptions {
  Device device = Device::kAuto;
  std::vector<int32_t> gpus;                      // Those of each host that its ranks take in turn.
  std::chrono::duration<double> gpu_timeout{60};  // For any one wait on a GPU or on NCCL.
  bool random_weights = false;                    // Seeded ones, in place of a checkpoint.
  std::optional<kernels::DType> dtype;
  std::optional<int32_t> threads;     // Per rank.
  std::optional<uint64_t> kv_memory;  // Bytes per rank.
  std::optional<int32_t> max_context;
  double memory_fraction = 0.9;  // The share of a host's or a GPU's available memory that ranks may take.
  Workload workload = Workload::kServer;
};

struct RankOptions {
  // Called on every rank once the leader's heartbeat runs, because it may have to download the model.
  std::function<std::filesystem::path()> find_model_folder;
  std::string coordinator;  // A ZeroMQ endpoint.
  ReplicaOptions replica;
  std::chrono::duration<double> orphan_timeout{30};  // Exit after this long without the coordinator.
};

// Returns the exit status. Without mpirun or Slurm around it, the process is a replica of one rank.
// A failure is reported to the coordinator and logged, and ends the process of every rank.
int run_rank(const RankOptions& options);

}  // namespace shardwise::worker
