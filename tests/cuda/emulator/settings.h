// The emulated machine, as the SHARDWISE_EMULATED_* variables of docs/gpu-testing.md describe it.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace shardwise::emulator {

struct Gpu {
  int slot = 0;  // Its place in the machine, whatever CUDA_VISIBLE_DEVICES hides.
  int architecture = 0;
};

struct Settings {
  std::vector<Gpu> gpus;
  size_t memory = 0;
  int multiprocessors = 0;
  int driver = 0;
  std::string order;  // "forward", "reverse", or the seed of a shuffle.
  std::string nccl_fault;
  int faulty_rank = 0;
  int healthy_sums = 0;

  int current_gpu = 0;
};

// Read from the environment on first use. The emulator's own tests then change them.
Settings& settings();

inline const Gpu& current_gpu() { return settings().gpus.at(settings().current_gpu); }

}  // namespace shardwise::emulator
