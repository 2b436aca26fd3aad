#include "tests/cuda/emulator/stream.h"

#include <deque>
#include <optional>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "tests/cuda/emulator/fault.h"
#include "tests/cuda/emulator/memory.h"

using namespace shardwise::emulator;

// CUDA's headers leave these three types incomplete.
struct CUgraph_st {
  std::vector<Work> nodes;
};

struct CUgraphExec_st : CUgraph_st {};

struct CUstream_st {
  std::deque<Work> queue;
  bool looked_busy = false;
  std::optional<CUgraph_st> capture;
  bool capture_spoilt = false;
};

namespace shardwise::emulator {
namespace {

// About what a real stream holds before a launch blocks.
constexpr size_t kQueueLength = 1024;

std::set<cudaStream_t>& streams() {
  static std::set<cudaStream_t> streams;
  return streams;
}

CUstream_st& checked(cudaStream_t stream) {
  if (!streams().contains(stream)) fault("a call names the default stream, or a destroyed one");
  return *stream;
}

// True once the queue is empty.
bool advance(CUstream_st& stream) {
  if (stream.queue.empty()) return true;
  const DeviceAccess access;
  while (!stream.queue.empty() && stream.queue.front()()) stream.queue.pop_front();
  return stream.queue.empty();
}

void drain(CUstream_st& stream) {
  while (!advance(stream)) std::this_thread::sleep_for(std::chrono::microseconds(100));
}

cudaError_t spoil_capture(CUstream_st& stream) {
  stream.capture_spoilt = true;
  return cudaErrorStreamCaptureUnsupported;
}

}  // namespace

cudaError_t enqueue(cudaStream_t stream, Work work) {
  if (is_capturing(stream)) {
    stream->capture->nodes.push_back(std::move(work));
    return stream->capture_spoilt ? cudaErrorStreamCaptureInvalidated : cudaSuccess;
  }
  if (stream->queue.size() >= kQueueLength) drain(*stream);
  stream->queue.push_back(std::move(work));
  stream->looked_busy = false;
  return cudaSuccess;
}

bool is_capturing(cudaStream_t stream) { return checked(stream).capture.has_value(); }

cudaError_t forbid_during_capture() {
  for (cudaStream_t stream : streams()) {
    if (stream->capture) return spoil_capture(*stream);
  }
  return cudaSuccess;
}

cudaError_t synchronize(cudaStream_t stream) {
  if (is_capturing(stream)) return spoil_capture(*stream);
  drain(*stream);
  return cudaSuccess;
}

cudaError_t synchronize_device() {
  if (const cudaError_t status = forbid_during_capture()) return status;
  for (cudaStream_t stream : streams()) drain(*stream);
  return cudaSuccess;
}

}  // namespace shardwise::emulator

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = new CUstream_st;
  streams().insert(*stream);
  return cudaSuccess;
}

// Work that is still queued goes on, and the host does not wait for a collective among it.
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  advance(checked(stream));
  streams().erase(stream);
  delete stream;
  return cudaSuccess;
}

// New work always looks busy once.
cudaError_t cudaStreamQuery(cudaStream_t stream) {
  if (is_capturing(stream)) return spoil_capture(*stream);
  if (!stream->queue.empty() && !std::exchange(stream->looked_busy, true)) return cudaErrorNotReady;
  return advance(*stream) ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return synchronize(stream); }

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return enqueue(stream, [=] {
    function(data);
    return true;
  });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  if (is_capturing(stream)) return cudaErrorIllegalState;
  stream->capture.emplace();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  if (!is_capturing(stream)) return cudaErrorIllegalState;
  const bool spoilt = std::exchange(stream->capture_spoilt, false);
  *graph = spoilt ? nullptr : new CUgraph_st(std::move(*stream->capture));
  stream->capture.reset();
  return spoilt ? cudaErrorStreamCaptureInvalidated : cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  if (graph == nullptr) return cudaErrorInvalidValue;
  *executable = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

// One entry of the queue, which outlives the graph if it must.
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  if (is_capturing(stream)) return spoil_capture(*stream);
  return enqueue(stream, [nodes = executable->nodes, next = size_t{0}]() mutable {
    while (next < nodes.size() && nodes[next]()) ++next;
    return next == nodes.size();
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}
