#include "kernels/cuda/graph_cache.h"

#include <algorithm>

namespace shardwise::kernels::cuda {

void GraphCache::run(const Program& program, const DeviceStep& step, const std::function<void()>& launch) {
  const auto entry = std::ranges::find_if(
      entries_, [&](const Entry& known) { return known.step == step && known.program == program; });
  if (entry == entries_.end()) {
    entries_.push_back({step, program, nullptr});
    return launch();
  }
  if (!entry->graph) entry->graph = capture(launch);
  check(cudaGraphLaunch(entry->graph.get(), stream_.get()), "launching a graph");
}

// Thread-local, so that NCCL's own threads may go on calling CUDA meanwhile.
GraphCache::Graph GraphCache::capture(const std::function<void()>& launch) const {
  check(cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeThreadLocal),
        "starting to capture a graph");
  launch();
  cudaGraph_t captured = nullptr;
  check(cudaStreamEndCapture(stream_.get(), &captured), "capturing a graph");
  const Handle<cudaGraph_t, cudaGraphDestroy> owner(captured);
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiateWithFlags(&executable, captured, 0), "instantiating a graph");
  return Graph(executable);
}

}  // namespace shardwise::kernels::cuda
