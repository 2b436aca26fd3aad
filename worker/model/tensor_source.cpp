#include "worker/model/tensor_source.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "kernels/noise.h"

namespace shardwise::worker {
namespace {

// Backends take a matrix as separate runs of elements, along either axis.
bool has_contiguous_axis(const Tensor& matrix) {
  return (matrix.strides[1] == 1 && matrix.strides[0] >= matrix.shape[1]) ||
         (matrix.strides[0] == 1 && matrix.strides[1] >= matrix.shape[0]);
}

}  // namespace

Tensor CheckpointTensors::get(const std::string& name, const std::vector<uint64_t>& shape) const {
  const auto error = [&](const std::string& problem) {
    return std::runtime_error(
        fmt::format("{}: tensor '{}' {}", checkpoint_.folder().string(), name, problem));
  };
  const Tensor* const tensor = checkpoint_.find(name);
  if (tensor == nullptr) throw error("is missing: the weights do not fit config.json");
  if (!tensor->type) throw error(fmt::format("is of type {}, not F32, F16 or BF16", tensor->type_name));
  if (tensor->shape != shape) {
    throw error(fmt::format("has shape [{}], but config.json implies [{}]", fmt::join(tensor->shape, ", "),
                            fmt::join(shape, ", ")));
  }
  if (shape.size() == 2 && !has_contiguous_axis(*tensor)) {
    throw error(fmt::format("has strides [{}], so neither its rows nor its columns are contiguous",
                            fmt::join(tensor->strides, ", ")));
  }
  return *tensor;
}

Tensor RandomTensors::get(const std::string& /*name*/, const std::vector<uint64_t>& shape) const {
  const size_t elements = std::reduce(shape.begin(), shape.end());
  if (pools_.empty() || pools_.back().size() < elements * size_of(type_)) {
    std::vector<std::byte>& pool = pools_.emplace_back(elements * size_of(type_));
    for (size_t index = 0; index < elements; ++index) {
      // From -1/32 to 1/32, about the spread with which transformers starts a model.
      const auto value = static_cast<float>(static_cast<int32_t>(kernels::random_bits(0, index))) * 0x1p-36F;
      store_element(type_, value, &pool[index * size_of(type_)]);
    }
  }
  return {.data = pools_.back().data(),
          .shape = shape,
          .strides = std::vector<uint64_t>(shape.size(), 1),
          .type = type_};
}

}  // namespace shardwise::worker
