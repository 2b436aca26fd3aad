#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kernels/dtype.h"

namespace shardwise::worker {

// A row-major tensor inside a mapped file.
struct Tensor {
  const std::byte* data = nullptr;
  std::vector<uint64_t> shape;
  std::optional<kernels::DType> type;  // Empty for a type that no weight may have, such as an integer.
  std::string type_name;
};

using Tensors = std::map<std::string, Tensor, std::less<>>;

}  // namespace shardwise::worker
