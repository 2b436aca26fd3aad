#include "tests/cuda/emulator/settings.h"

#include <cuda_runtime_api.h>

#include <cstdlib>
#include <sstream>

namespace shardwise::emulator {
namespace {

std::string variable(const std::string& name, const std::string& fallback) {
  const char* const value = std::getenv(("SHARDWISE_EMULATED_" + name).c_str());
  return value != nullptr ? value : fallback;
}

int number(const std::string& name, int fallback) {
  return std::stoi(variable(name, std::to_string(fallback)));
}

// Up to the first entry that is not a number.
std::vector<int> numbers_in(const std::string& list) {
  std::vector<int> numbers;
  std::istringstream stream(list);
  for (int value = 0; stream >> value; stream.ignore()) numbers.push_back(value);
  return numbers;
}

std::vector<Gpu> visible_gpus() {
  std::vector<Gpu> installed;
  for (const int architecture : numbers_in(variable("GPUS", "75"))) {
    installed.push_back({static_cast<int>(installed.size()), architecture});
  }
  const char* const chosen = std::getenv("CUDA_VISIBLE_DEVICES");
  if (chosen == nullptr) return installed;
  std::vector<Gpu> visible;
  for (const int slot : numbers_in(chosen)) {
    if (slot < 0 || slot >= std::ssize(installed)) break;
    visible.push_back(installed[slot]);
  }
  return visible;
}

}  // namespace

Settings& settings() {
  static Settings settings{.gpus = visible_gpus(),
                           .memory = static_cast<size_t>(number("MEBIBYTES", 2048)) << 20,
                           .multiprocessors = number("MULTIPROCESSORS", 2),
                           .driver = number("DRIVER", CUDART_VERSION),
                           .order = variable("ORDER", "1"),
                           .nccl_fault = variable("NCCL_FAULT", ""),
                           .faulty_rank = number("FAULTY_RANK", 1),
                           .healthy_sums = number("HEALTHY_SUMS", 0)};
  return settings;
}

}  // namespace shardwise::emulator
