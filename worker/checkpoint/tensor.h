#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kernels/dtype.h"

namespace shardwise::worker {

// A tensor inside a mapped file.
struct Tensor {
  const std::byte* data = nullptr;
  std::vector<uint64_t> shape;
  std::vector<uint64_t> strides;       // In elements. Every element that they reach is inside the file.
  std::optional<kernels::DType> type;  // Empty for a type that no weight may have, such as an integer.
  std::string type_name;
};

inline std::vector<uint64_t> row_major_strides(const std::vector<uint64_t>& shape) {
  std::vector<uint64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

using Tensors = std::map<std::string, Tensor, std::less<>>;

}  // namespace shardwise::worker
