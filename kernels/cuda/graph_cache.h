// CUDA graphs of decode steps, which would otherwise spend more time launching kernels than running them.
#pragma once

#include <functional>

#include "kernels/cuda/step_uploader.h"

namespace shardwise::kernels::cuda {

class GraphCache {
 public:
  explicit GraphCache(const Stream& stream) : stream_(stream) {}

  // Has the effect of `launch`, which must put `program` on the stream for `step`. The first time it is
  // simply called, which lets cuBLAS and NCCL load and connect; the second time it is captured; then it is
  // replayed.
  void run(const Program& program, const DeviceStep& step, const std::function<void()>& launch);

  void clear() { entries_.clear(); }

 private:
  using Graph = Handle<cudaGraphExec_t, cudaGraphExecDestroy>;

  struct Entry {
    DeviceStep step;
    Program program;
    Graph graph;
  };

  [[nodiscard]] Graph capture(const std::function<void()>& launch) const;

  const Stream& stream_;
  std::vector<Entry> entries_;
};

}  // namespace shardwise::kernels::cuda
