#include "kernels/cuda/uploader.h"

#include <cstring>

#include "kernels/cuda/device/row_ops.h"

namespace shardwise::kernels::cuda {

// A few threads fill the bus.
Uploader::Uploader(const Stream& stream, int32_t threads) : stream_(stream), team_(std::min(threads, 8)) {}

void Uploader::upload(const Matrix& source, const DeviceMatrix& destination) {
  RowsView rows = destination.view();
  if (source.gated) rows.stride *= 2;
  for (const MatrixView& part : source.parts) {
    upload_part(part, rows);
    rows.data += (source.gated ? 1 : part.outputs) * destination.stride();
  }
}

// A line is a run of the source along its contiguous axis: a row, or a column if it is stored transposed.
void Uploader::upload_part(const MatrixView& part, RowsView destination) {
  if (part.outputs == 0) return;
  const bool transposed = part.input_stride != size_of(part.type);
  const int32_t line_count = transposed ? part.inputs : part.outputs;
  const int32_t line_width = transposed ? part.outputs : part.inputs;
  const size_t source_stride = transposed ? part.input_stride : part.output_stride;
  const size_t line_bytes = line_width * size_of(part.type);
  const auto piece_lines = static_cast<int32_t>(kUploadBytes / line_bytes);

  for (int32_t first = 0; first < line_count; first += piece_lines) {
    const int32_t lines = std::min(piece_lines, line_count - first);
    team_.run([&](Team::Member& member) {
      member.share(lines, [&](int32_t line) {
        std::memcpy(filling_.get() + line * line_bytes, part.data + (first + line) * source_stride,
                    line_bytes);
      });
    });
    stream_.finish();
    std::swap(filling_, crossing_);
    stream_.upload(arrived_.get(), crossing_.get(), lines * line_bytes);

    RowsView piece = destination;
    piece.data = transposed ? destination.at(0, first) : destination.at(first);
    piece.width = transposed ? lines : line_width;
    launch_rows(CopyRowsArguments{.input = {arrived_.get(), line_bytes, line_width, part.type},
                                  .transposed = transposed,
                                  .output = piece},
                transposed ? line_width : lines, stream_.get());
  }
}

}  // namespace shardwise::kernels::cuda
