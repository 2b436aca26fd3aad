// The device that one rank computes on.
#pragma once

#include <memory>
#include <optional>

#include "worker/devices/gpu_search.h"

namespace shardwise::worker {

// Every rank makes these calls in this order, and none goes on to the next unless all have passed the last.
class RankDevice {
 public:
  RankDevice(const ReplicaOptions& options, collectives::Group& group) : options_(options), group_(group) {}

  void search() { search_ = find_gpus(options_); }
  void claim();
  [[nodiscard]] std::unique_ptr<kernels::Backend> make_backend(int32_t cores) const;

  // Of any rank. Empty on the CPU.
  [[nodiscard]] std::optional<Gpu> gpu_of(int32_t rank) const;

 private:
  void log_choice() const;

  const ReplicaOptions& options_;
  collectives::Group& group_;
  GpuSearch search_;
  std::vector<Gpu> assigned_;
};

}  // namespace shardwise::worker
