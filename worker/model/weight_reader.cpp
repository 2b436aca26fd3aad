#include "worker/model/weight_reader.h"

#include <fmt/format.h>

namespace shardwise::worker {
namespace {

// The same outputs, counted over all the projections that the module holds.
Axis within_module(const LinearSpec& linear, Axis outputs) {
  const int32_t first = linear.part * outputs.size;
  return {linear.parts * outputs.size, {first + outputs.held.begin, first + outputs.held.end}};
}

std::string name_of(const std::string& module, int32_t layer, std::string_view parameter) {
  return fmt::format("{}.{}", fmt::format(fmt::runtime(module), layer), parameter);
}

std::vector<float> read_last_axis(const Tensor& tensor, kernels::Range held) {
  std::vector<float> values;
  for (int32_t index = held.begin; index < held.end; ++index) {
    values.push_back(
        load_element(*tensor.type, tensor.data + index * tensor.strides.back() * size_of(*tensor.type)));
  }
  return values;
}

}  // namespace

bool WeightReader::has(const std::string& name) const {
  return tensors_.has(prefix_ + name) || tensors_.has(name);
}

Tensor WeightReader::require(const std::string& name, const std::vector<uint64_t>& shape) const {
  return tensors_.get(tensors_.has(prefix_ + name) ? prefix_ + name : name, shape);
}

kernels::MatrixView WeightReader::matrix(const LinearSpec& linear, int32_t layer, Axis outputs,
                                         Axis inputs) const {
  outputs = within_module(linear, outputs);
  const uint64_t rows = linear.transposed ? inputs.size : outputs.size;
  const uint64_t columns = linear.transposed ? outputs.size : inputs.size;
  const Tensor tensor = require(name_of(linear.module, layer, "weight"), {rows, columns});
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
  return read_last_axis(require(name_of(module, layer, parameter), {static_cast<uint64_t>(axis.size)}),
                        axis.held);
}

std::vector<float> WeightReader::row(const std::string& name, Axis axis) const {
  return read_last_axis(require(name, {1, static_cast<uint64_t>(axis.size)}), axis.held);
}

}  // namespace shardwise::worker
