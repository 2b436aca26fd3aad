#include "launch/cli/shared_options.h"

#include "launch/cli/values.h"
#include "launch/system/sizes.h"

namespace shardwise::launch {
namespace {

constexpr int64_t kMostThreads = 1024;
constexpr double kLongestTimeout = 1e6;

worker::Device parse_device(const std::string& text) {
  if (parse_choice(text, {"auto", "cpu", "cuda"}) == "cuda") return worker::Device::kCuda;
  return text == "cpu" ? worker::Device::kCpu : worker::Device::kAuto;
}

std::chrono::duration<double> parse_timeout(const std::string& text) {
  return std::chrono::duration<double>(parse_positive(text, kLongestTimeout));
}

std::optional<kernels::DType> parse_dtype(const std::string& text) {
  parse_choice(text, {"auto", "f32", "f16", "bf16"});
  for (const auto type : {kernels::DType::kF32, kernels::DType::kF16, kernels::DType::kBF16}) {
    if (text == name_of(type)) return type;
  }
  return std::nullopt;
}

}  // namespace

OptionGroup model_options(Settings& settings) {
  return {"Options",
          {{"MODEL", "MODEL", "A Hugging Face model folder, or a name on the hub",
            [&](const std::string& text) { settings.model.name = text; }},
           {"--revision", "NAME", "Branch, tag or commit on the hub (default: main)",
            [&](const std::string& text) { settings.model.revision = text; }}}};
}

Option log_level_option(Settings& settings) {
  return {"--log-level", "LEVEL", "debug, info, warning, error or off", [&](const std::string& text) {
            settings.log_level = parse_choice(text, {"debug", "info", "warning", "error", "off"});
          }};
}

Option max_context_option(Settings& settings) {
  return {"--max-context", "N", "Longest prompt plus output, if less than the model's",
          [&](const std::string& text) { settings.rank.replica.max_context = parse_count(text); }};
}

Option speculate_option() {
  return {"--speculate", "auto|off", "Neither value speculates yet", [](const std::string& text) {
            parse_choice(text, {"auto", "off"});
          }};
}

Option random_weights_option(Settings& settings) {
  return {"--random-weights", "", "Make up the weights, so that MODEL needs only its config.json",
          [&](const std::string&) {
            settings.rank.replica.random_weights = true;
            settings.worker_arguments.emplace_back("--random-weights");
          }};
}

OptionGroup replica_options(Settings& settings) {
  worker::ReplicaOptions& replica = settings.rank.replica;
  OptionGroup group{
      "Replica",
      {{"--device", "auto|cpu|cuda", "Where the model runs (default: on the GPUs, if there are any)",
        [&](const std::string& text) { replica.device = parse_device(text); }},
       {"--gpus", "LIST", "The GPUs that ranks take in turn, such as 0,1 (default: all)",
        [&](const std::string& text) {
          if (replica.device == worker::Device::kCpu) throw std::invalid_argument("--device is cpu");
          replica.gpus = parse_indices(text);
        }},
       {"--gpu-timeout", "SECONDS", "Longest wait for a GPU, or for its peers (default: 60)",
        [&](const std::string& text) { replica.gpu_timeout = parse_timeout(text); }},
       {"--threads", "N", "Threads per rank (default: its share of the cores)",
        [&](const std::string& text) { replica.threads = parse_count(text, kMostThreads); }},
       {"--dtype", "auto|f32|f16|bf16", "Precision of the arithmetic (default: the checkpoint's)",
        [&](const std::string& text) { replica.dtype = parse_dtype(text); }},
       {"--kv-memory", "SIZE", "KV cache per rank, such as 512M",
        [&](const std::string& text) { replica.kv_memory = parse_size(text); }},
       max_context_option(settings),
       {"--memory-fraction", "SHARE", "Share of the available memory that the ranks may take (default: 0.9)",
        [&](const std::string& text) { replica.memory_fraction = parse_positive(text, 1); }},
       {"--orphan-timeout", "SECONDS", "How long ranks wait for a silent coordinator (default: 30)",
        [&](const std::string& text) { settings.rank.orphan_timeout = parse_timeout(text); }},
       speculate_option()}};

  // The launcher hands these to its workers as it got them.
  for (Option& option : group.options) {
    option.apply = [&settings, name = option.name, apply = option.apply](const std::string& text) {
      apply(text);
      settings.worker_arguments.push_back(name + "=" + text);
    };
  }
  return group;
}

Option unsupported_option(const std::string& name, const std::string& value_name,
                          const std::string& accepted) {
  return {name, value_name, "Only '" + accepted + "' is supported", [accepted](const std::string& text) {
            if (accepted.empty()) throw std::invalid_argument("this option is not supported yet");
            if (text != accepted) {
              throw std::invalid_argument("'" + text + "' is not supported yet; only '" + accepted + "' is");
            }
          }};
}

OptionGroup unsupported_replica_options() {
  OptionGroup group{"", {unsupported_option("--stages", "N", "1")}};
  for (const char* name : {"--quantize", "--adapter", "--draft", "--cluster-key-file"}) {
    group.options.push_back(unsupported_option(name, "VALUE"));
  }
  return group;
}

void require(bool is_given, const std::string& argument) {
  if (!is_given) throw UsageError(argument + " is required");
}

}  // namespace shardwise::launch
