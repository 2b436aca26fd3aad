// Streams are lazy: work runs only when the host waits for it, so a missing wait shows as stale data.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>

namespace shardwise::emulator {

// Returns false while it waits for another rank, and is then called again. A graph calls it once more for
// each launch, so it holds its arguments by value.
using Work = std::function<bool()>;

cudaError_t enqueue(cudaStream_t stream, Work work);
bool is_capturing(cudaStream_t stream);

// For calls that a capture forbids: if there is one, it is spoilt and the result is an error.
cudaError_t forbid_during_capture();

// These block, for ever if a collective never ends.
cudaError_t synchronize(cudaStream_t stream);
cudaError_t synchronize_device();

}  // namespace shardwise::emulator
