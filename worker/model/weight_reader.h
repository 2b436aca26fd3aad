// Finds a model's tensors in its checkpoint, checks them against the spec, and cuts out one rank's part.
#pragma once

#include "kernels/shard.h"
#include "worker/model/spec.h"
#include "worker/model/tensor_source.h"

namespace shardwise::worker {

// One axis of a weight: its whole length, and the part that this rank holds.
struct Axis {
  int32_t size = 0;
  kernels::Range held{0, size};
};

// Failures throw std::runtime_error, naming the tensor.
class WeightReader {
 public:
  WeightReader(const TensorSource& tensors, std::string optional_prefix)
      : tensors_(tensors), prefix_(std::move(optional_prefix)) {}

  [[nodiscard]] bool has(const std::string& name) const;

  // A view of the file, which is not read yet.
  [[nodiscard]] kernels::MatrixView matrix(const LinearSpec& linear, int32_t layer, Axis outputs,
                                           Axis inputs) const;
  [[nodiscard]] std::vector<float> bias(const LinearSpec& linear, int32_t layer, Axis outputs) const;
  // `parameter` is "weight" or "bias".
  [[nodiscard]] std::vector<float> vector(const std::string& module, int32_t layer,
                                          std::string_view parameter, Axis axis) const;
  // From a tensor of [1][axis].
  [[nodiscard]] std::vector<float> row(const std::string& name, Axis axis) const;

 private:
  [[nodiscard]] Tensor require(const std::string& name, const std::vector<uint64_t>& shape) const;

  const TensorSource& tensors_;
  std::string prefix_;
};

}  // namespace shardwise::worker
