#include "worker/checkpoint/safetensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "worker/checkpoint/json_object.h"

namespace shardwise::worker {
namespace {

using kernels::DType;

std::optional<DType> weight_type(std::string_view name) {
  if (name == "F32") return DType::kF32;
  if (name == "F16") return DType::kF16;
  if (name == "BF16") return DType::kBF16;
  return std::nullopt;
}

bool fills_exactly(const Tensor& tensor, uint64_t bytes) {
  uint64_t product = size_of(*tensor.type);
  for (const uint64_t size : tensor.shape) {
    if (__builtin_mul_overflow(product, size, &product)) return false;
  }
  return product == bytes;
}

[[noreturn]] void fail(const std::string& file_name, const std::string& problem) {
  throw std::runtime_error(file_name + " " + problem);
}

}  // namespace

Tensors read_safetensors(std::string_view file, const std::string& file_name) {
  uint64_t header_size = 0;
  constexpr size_t kHeaderStart = sizeof header_size;
  if (file.size() <= kHeaderStart || file[kHeaderStart] != '{') fail(file_name, "is not a safetensors file");
  std::memcpy(&header_size, file.data(), sizeof header_size);
  if (header_size > file.size() - kHeaderStart) {
    fail(file_name, fmt::format("is cut short: its header alone needs {} bytes", header_size));
  }
  const JsonObject header(file.substr(kHeaderStart, header_size), "the header of " + file_name);
  const std::string_view data = file.substr(kHeaderStart + header_size);

  Tensors tensors;
  std::vector<std::pair<uint64_t, uint64_t>> extents;
  for (const std::string& name : header.keys()) {
    if (name == "__metadata__") continue;
    const JsonObject entry = header.object(name);
    const std::vector<uint64_t> offsets = entry.sizes("data_offsets");
    if (offsets.size() != 2 || offsets[0] > offsets[1]) entry.reject("data_offsets", "must be [begin, end]");
    if (offsets[1] > data.size()) {
      fail(file_name,
           fmt::format("is cut short: tensor '{}' ends at byte {} of the data, and there are only {}", name,
                       offsets[1], data.size()));
    }
    const std::vector<uint64_t> shape = entry.sizes("shape");
    const Tensor tensor{.data = reinterpret_cast<const std::byte*>(data.data()) + offsets[0],
                        .shape = shape,
                        .strides = row_major_strides(shape),
                        .type = weight_type(entry.text("dtype")),
                        .type_name = entry.text("dtype")};
    if (tensor.type && !fills_exactly(tensor, offsets[1] - offsets[0])) {
      entry.reject("shape", "does not agree with 'data_offsets'");
    }
    extents.emplace_back(offsets[0], offsets[1]);
    tensors.emplace(name, tensor);
  }

  std::ranges::sort(extents);
  extents.emplace_back(data.size(), data.size());
  uint64_t covered = 0;
  for (const auto& [begin, end] : extents) {
    if (begin != covered) {
      fail(file_name, fmt::format("is damaged: its tensors overlap or leave a gap at byte {}", covered));
    }
    covered = end;
  }
  return tensors;
}

}  // namespace shardwise::worker
