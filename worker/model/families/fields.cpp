#include "worker/model/families/fields.h"

#include <fmt/format.h>

#include "kernels/shard.h"

namespace shardwise::worker {

using kernels::Activation;

Activation activation_named(const JsonObject& config, std::string_view key, const std::string& name) {
  if (name == "silu" || name == "swish") return Activation::kSilu;
  if (name == "gelu_new" || name == "gelu_pytorch_tanh" || name == "gelu_fast") return Activation::kGeluTanh;
  if (name == "gelu") return Activation::kGeluErf;
  if (name == "relu") return Activation::kRelu;
  config.reject(key, fmt::format("is '{}', an activation that is not supported", name));
}

Activation read_activation(const JsonObject& config, std::string_view key, const std::string& fallback) {
  return activation_named(config, key, config.text(key, fallback));
}

TableNames table_names(const std::string& own, bool tied, const TableNames& others) {
  TableNames names{own};
  if (tied) names.insert(names.end(), others.begin(), others.end());
  return names;
}

float read_epsilon(const JsonObject& config, std::string_view key, double fallback) {
  const double epsilon = config.number(key, fallback);
  if (epsilon < 0 || epsilon > 1) config.reject(key, fmt::format("must be from 0 to 1, not {}", epsilon));
  return static_cast<float>(epsilon);
}

int32_t checked_head_size(const JsonObject& config, std::string_view key, int32_t size) {
  if (size < 2 || size > kernels::kLargestHeadSize || size % 2 != 0) {
    config.reject(key, fmt::format("gives heads of size {}; the size must be even, and from 2 to {}", size,
                                   kernels::kLargestHeadSize));
  }
  return size;
}

}  // namespace shardwise::worker
