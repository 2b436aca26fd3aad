#include "worker/model/weight_reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace shardwise::worker {
namespace {

// The same outputs, counted over all the projections that the module holds.
Axis within_module(const LinearSpec& linear, Axis outputs) {
  const int32_t first = linear.part * outputs.size;
  return {linear.parts * outputs.size, {first + outputs.held.begin, first + outputs.held.end}};
}

// Backends take a matrix as separate runs of elements, along either axis.
bool has_contiguous_axis(const Tensor& matrix) {
  return (matrix.strides[1] == 1 && matrix.strides[0] >= matrix.shape[1]) ||
         (matrix.strides[0] == 1 && matrix.strides[1] >= matrix.shape[0]);
}

}  // namespace

const Tensor* WeightReader::find(const std::string& name) const {
  const Tensor* const tensor = checkpoint_.find(prefix_ + name);
  return tensor != nullptr ? tensor : checkpoint_.find(name);
}

bool WeightReader::has_weight(const std::string& module) const { return find(module + ".weight") != nullptr; }

const Tensor& WeightReader::require(const std::string& module, int32_t layer, std::string_view parameter,
                                    const std::vector<uint64_t>& shape) const {
  const std::string name = fmt::format("{}.{}", fmt::format(fmt::runtime(module), layer), parameter);
  const auto error = [&](const std::string& problem) {
    return std::runtime_error(
        fmt::format("{}: tensor '{}' {}", checkpoint_.folder().string(), name, problem));
  };
  const Tensor* const tensor = find(name);
  if (tensor == nullptr) {
    throw error(fmt::format("is missing, with or without '{}' before it; the weights do not fit config.json",
                            prefix_));
  }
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

kernels::MatrixView WeightReader::matrix(const LinearSpec& linear, int32_t layer, Axis outputs,
                                         Axis inputs) const {
  outputs = within_module(linear, outputs);
  const uint64_t rows = linear.transposed ? inputs.size : outputs.size;
  const uint64_t columns = linear.transposed ? outputs.size : inputs.size;
  const Tensor& tensor = require(linear.module, layer, "weight", {rows, columns});
  const size_t element = size_of(*tensor.type);
  const kernels::MatrixView whole{.data = tensor.data,
                                  .type = *tensor.type,
                                  .outputs = outputs.size,
                                  .inputs = inputs.size,
                                  .output_stride = tensor.strides[linear.transposed ? 1 : 0] * element,
                                  .input_stride = tensor.strides[linear.transposed ? 0 : 1] * element};
  return whole.slice(outputs.held, inputs.held);
}

std::vector<float> WeightReader::bias(const LinearSpec& linear, int32_t layer, Axis outputs) const {
  return vector(linear.module, layer, "bias", within_module(linear, outputs));
}

std::vector<float> WeightReader::vector(const std::string& module, int32_t layer, std::string_view parameter,
                                        Axis axis) const {
  const Tensor& tensor = require(module, layer, parameter, {static_cast<uint64_t>(axis.size)});
  std::vector<float> values;
  for (int32_t index = axis.held.begin; index < axis.held.end; ++index) {
    values.push_back(
        load_element(*tensor.type, tensor.data + index * tensor.strides[0] * size_of(*tensor.type)));
  }
  return values;
}

}  // namespace shardwise::worker
