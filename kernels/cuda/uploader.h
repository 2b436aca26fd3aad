// Streams matrices from a checkpoint's pages to the GPU.
#pragma once

#include "kernels/cuda/layout/gpu_layout.h"
#include "kernels/cuda/stream.h"
#include "kernels/team.h"

namespace shardwise::kernels::cuda {

// Threads gather a piece of the rank's bytes into one pinned buffer while the other crosses the bus. A kernel
// then converts, transposes and interleaves it, so the host only ever copies.
class Uploader {
 public:
  Uploader(const Stream& stream, int32_t threads);

  // The source is not needed once this returns. The stream must be finished before the uploader is destroyed.
  void upload(const Matrix& source, const DeviceMatrix& destination);

 private:
  void upload_part(const MatrixView& part, RowsView destination);

  const Stream& stream_;
  Team team_;
  PinnedMemory filling_ = allocate_pinned(kUploadBytes);
  PinnedMemory crossing_ = allocate_pinned(kUploadBytes);
  DeviceMemory arrived_ = allocate_on_device(kUploadBytes);
};

}  // namespace shardwise::kernels::cuda
