// A tiny Llama folder whose files a test can spoil, and the whole path that loads and runs it.
#pragma once

#include <map>
#include <nlohmann/json.hpp>

#include "kernels/shard.h"
#include "tests/support/temporary_folder.h"

namespace shardwise::worker {

struct StoredTensor {
  std::vector<uint64_t> shape;
  uint32_t seed = 0;
  std::string type = "F32";
};

using StoredTensors = std::map<std::string, StoredTensor>;

nlohmann::json tiny_config();
StoredTensors tiny_tensors();
std::string safetensors_file(const StoredTensors& tensors);
std::string safetensors_file(std::string_view header, std::string_view data);

struct Outcome {
  float first_logit = 0;
  size_t matrices = 0;
};

// Loads one rank's shard and runs a short prompt through it. Throws what a rank would report.
Outcome load_and_run(const TemporaryFolder& folder, int32_t rank = 0, int32_t ranks = 1);

}  // namespace shardwise::worker
