// A device that holds one shard and runs programs over it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "kernels/batch.h"
#include "kernels/ops.h"
#include "kernels/shard.h"

namespace shardwise::kernels {

// How a backend reaches the other ranks.
class Reducer {
 public:
  virtual ~Reducer() = default;

  // Sums in rank order, so that no element depends on the length of the span, and so on the batch.
  virtual void all_reduce(std::span<float> values) = 0;
};

struct DeviceDescription {
  std::string device;
  std::string kernels;
  int32_t threads = 0;
  int32_t step_rows = 0;                // How many rows a batch should have at most.
  bool widens_freely = false;           // fp32 rows meet a 16-bit matrix at least as fast as an fp32 one.
  std::optional<uint64_t> free_memory;  // Now. Empty if the device uses the host's memory.
};

// Bytes of device memory that a shard takes.
struct Footprint {
  uint64_t weights = 0;
  uint64_t working = 0;  // The workspace and the backend's own scratch.
  uint64_t block = 0;    // One block of the KV cache, over all layers.
};

struct CacheSize {
  int32_t blocks = 0;
  int32_t committed_blocks = 0;  // The first so many get their memory now, and not on first use.
};

class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual DeviceDescription describe() const = 0;

  // The type of every buffer that feeds a matrix, in a model whose matrices and cache are `precision`.
  // At fp32 precision a matrix may be of any type.
  [[nodiscard]] virtual DType activation_type(DType precision) const = 0;

  [[nodiscard]] virtual Footprint footprint(const Shard& shard) const = 0;

  // Called once. The shard is not needed afterwards.
  virtual void load(const Shard& shard, const CacheSize& cache) = 0;

  // Buffers keep their contents from one call to the next. Only TopCandidates writes `answers`.
  virtual void run(const Program& program, const Batch& batch, const Questions& questions,
                   Answers& answers) = 0;

  // Copy rows of a buffer, as stored and with their padding, to and from the host.
  virtual void read(const Buffer& buffer, std::span<std::byte> rows) const = 0;
  virtual void write(const Buffer& buffer, std::span<const std::byte> rows) = 0;
};

}  // namespace shardwise::kernels
