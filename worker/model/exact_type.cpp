#include "worker/model/exact_type.h"

#include <bit>
#include <cmath>
#include <cstring>

namespace shardwise::worker {
namespace {

using kernels::DType;

// The bits in which the values seen so far differ from what each 16-bit type would keep of them.
struct Losses {
  uint32_t bf16 = 0;
  uint32_t f16 = 0;

  // Without branches, so that it vectorises.
  void add_run(const std::byte* values, size_t count) {
    uint32_t lost_by_bf16 = 0;
    uint32_t lost_by_f16 = 0;
    for (size_t index = 0; index < count; ++index) {
      uint32_t bits = 0;
      std::memcpy(&bits, values + index * sizeof bits, sizeof bits);
      const float magnitude = std::fabs(std::bit_cast<float>(bits));
      // Beside 0.5, a float keeps multiples of 2^-24, which are fp16's smallest steps.
      const bool off_the_steps = (magnitude < 0.25F) & (magnitude + 0.5F - 0.5F != magnitude);
      lost_by_bf16 |= bits & 0xFFFF;
      lost_by_f16 |= (bits & 0x1FFF) | static_cast<uint32_t>(off_the_steps | !(magnitude <= 65504));
    }
    bf16 |= lost_by_bf16;
    f16 |= lost_by_f16;
  }
};

}  // namespace

DType narrowest_exact_type(const kernels::Matrix& matrix) {
  Losses losses;
  for (const kernels::MatrixView& part : matrix.parts) {
    if (part.type != DType::kF32) return DType::kF32;
    const bool by_rows = part.input_stride == sizeof(float);
    for (int32_t run = 0; run < (by_rows ? part.outputs : part.inputs); ++run) {
      losses.add_run(part.data + run * (by_rows ? part.output_stride : part.input_stride),
                     by_rows ? part.inputs : part.outputs);
      if (losses.bf16 != 0 && losses.f16 != 0) return DType::kF32;
    }
  }
  return losses.bf16 == 0 ? DType::kBF16 : DType::kF16;
}

}  // namespace shardwise::worker
