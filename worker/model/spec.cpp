#include "worker/model/spec.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "kernels/noise.h"
#include "worker/checkpoint/mapped_file.h"
#include "worker/model/families/families.h"
#include "worker/model/families/fields.h"
#include "worker/model/inspect.h"

namespace shardwise::worker {
namespace {

struct Family {
  std::string_view model_type;
  ModelSpec (*read)(const JsonObject& config);
};

constexpr Family kFamilies[] = {
    {"gpt2", read_gpt2},       {"llama", read_llama},   {"mistral", read_mistral}, {"qwen2", read_qwen2},
    {"qwen3", read_qwen3},     {"t5", read_t5},         {"mt5", read_mt5},         {"bart", read_bart},
    {"pegasus", read_pegasus}, {"marian", read_marian},
};

const Family& find_family(const JsonObject& config) {
  const std::string model_type = config.text("model_type");
  std::vector<std::string_view> known;
  for (const Family& family : kFamilies) {
    if (family.model_type == model_type) return family;
    known.push_back(family.model_type);
  }
  const auto classes =
      config.has("architectures") ? config.texts("architectures") : std::vector<std::string>{};
  config.reject(
      "model_type",
      fmt::format("is '{}'{}, an architecture that is not supported; those supported are {}", model_type,
                  classes.empty() ? "" : " (" + classes.front() + ")", fmt::join(known, ", ")));
}

kernels::DType read_stated_type(const JsonObject& config) {
  const std::string name = config.text("dtype", config.text("torch_dtype", "float32"));
  return name == "bfloat16"  ? kernels::DType::kBF16
         : name == "float16" ? kernels::DType::kF16
                             : kernels::DType::kF32;
}

// Layout is left out, so that copies saved with other line endings or a byte-order mark agree.
uint64_t fingerprint_of(std::string_view text) {
  uint64_t hash = 0;
  for (const unsigned char byte : text) {
    if (byte > ' ' && byte < 0x80) hash = kernels::random_bits(hash, byte);
  }
  return hash;
}

}  // namespace

ModelSpec read_model_spec(const std::filesystem::path& folder, std::optional<int32_t> max_context) {
  const std::filesystem::path path = is_regular_file(folder) ? folder : folder / "config.json";
  if (!exists(path) && exists(folder / "adapter_config.json")) {
    throw std::runtime_error(folder.string() + " is a PEFT adapter, and adapters are not supported");
  }
  const MappedFile file(path);
  const JsonObject config(file.bytes(), path.string());
  const Family& family = find_family(config);
  if (config.has("quantization_config")) {
    config.reject("quantization_config",
                  fmt::format("asks for '{}', and quantised checkpoints are not supported",
                              config.object("quantization_config").text("quant_method", "quantisation")));
  }
  ModelSpec spec = family.read(config);
  if (max_context)
    spec.context_length = std::min(*max_context, spec.has_position_limit ? spec.context_length : kMostTokens);
  spec.stated_type = read_stated_type(config);
  spec.fingerprint = fingerprint_of(file.bytes());
  return spec;
}

ModelSummary inspect_model(const std::filesystem::path& folder, std::optional<int32_t> max_context) {
  const ModelSpec spec = read_model_spec(folder, max_context);
  return {.vocabulary_size = spec.vocabulary_size,
          .context_length = spec.context_length,
          .source_length = spec.source_length(),
          .query_heads = spec.decoder.attention.query_heads,
          .fingerprint = spec.fingerprint};
}

}  // namespace shardwise::worker
