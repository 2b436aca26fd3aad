// Finds the GPUs that this process may use.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "worker/devices/cuda_module.h"
#include "worker/rank.h"

namespace shardwise::worker {

struct GpuSearch {
  const CudaModule* module = nullptr;  // Stays loaded until the process ends.
  std::vector<Gpu> gpus;               // In the order of --gpus. Empty if the model is to run on the CPU.
  std::string absence;                 // Why there are none.
  bool lacks_only_a_driver = false;
};

// Throws, saying what to do, if GPUs are asked for and there are none, or if there are some that this build
// cannot use: those must not turn into a slow run on the CPU.
GpuSearch find_gpus(const ReplicaOptions& options);

// Whether the PCI bus has an NVIDIA GPU, with or without a driver. `root` stands for "/".
bool has_nvidia_card(const std::filesystem::path& root = "/");

// "GPU 0 (Tesla T4)"
std::string name_of(const Gpu& gpu);

}  // namespace shardwise::worker
