// Where a model's tensors come from: its checkpoint, or made up to fit its config.
#pragma once

#include <deque>

#include "worker/checkpoint/checkpoint.h"

namespace shardwise::worker {

class TensorSource {
 public:
  virtual ~TensorSource() = default;

  [[nodiscard]] virtual bool has(const std::string& name) const = 0;
  // A tensor of floats that a backend can load, alive as long as the source. Otherwise throws, naming it.
  [[nodiscard]] virtual Tensor get(const std::string& name, const std::vector<uint64_t>& shape) const = 0;
  // Takes what has been read so far out of resident memory.
  virtual void release_pages() const {}
};

class CheckpointTensors final : public TensorSource {
 public:
  explicit CheckpointTensors(const std::filesystem::path& folder) : checkpoint_(folder) {}

  [[nodiscard]] bool has(const std::string& name) const override { return checkpoint_.find(name) != nullptr; }
  [[nodiscard]] Tensor get(const std::string& name, const std::vector<uint64_t>& shape) const override;
  void release_pages() const override { checkpoint_.release_pages(); }

 private:
  Checkpoint checkpoint_;
};

// Seeded values for any name and shape, for plans and benchmarks. A matrix's rows overlap, each one element
// on from the last, so that even the largest model takes under a megabyte until a backend loads it.
class RandomTensors final : public TensorSource {
 public:
  explicit RandomTensors(kernels::DType type) : type_(type) {}

  [[nodiscard]] bool has(const std::string& /*name*/) const override { return true; }
  [[nodiscard]] Tensor get(const std::string& name, const std::vector<uint64_t>& shape) const override;

 private:
  kernels::DType type_;
  mutable std::deque<std::vector<std::byte>>
      pools_;  // Each longer than the last. Earlier ones are still viewed.
};

}  // namespace shardwise::worker
