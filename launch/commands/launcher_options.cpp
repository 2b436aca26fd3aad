#include "launch/commands/launcher_options.h"

#include <fmt/format.h>

#include <algorithm>

#include "launch/cli/shared_options.h"
#include "launch/cli/values.h"
#include "launch/commands/request_flags.h"
#include "launch/system/sizes.h"

namespace shardwise::launch {
namespace {

using coordinator::FieldKind;
using coordinator::LimitUnit;

constexpr int64_t kMostBenchTokens = 1 << 20;
constexpr int64_t kMostBenchStreams = 4096;
constexpr int64_t kMostAssumedGpus = 4096;

AssumedGpus parse_gpus(std::string_view text) {
  const size_t times = text.find_first_of("xX");
  const bool has_unit =
      times != std::string_view::npos && text.find_last_of("MGTmgt") != std::string_view::npos;
  if (!has_unit) {
    throw std::invalid_argument(fmt::format("expected a count and a size, such as 4x16G, got '{}'", text));
  }
  return {static_cast<int32_t>(parse_count(text.substr(0, times), kMostAssumedGpus)),
          parse_size(text.substr(times + 1))};
}

const char* value_name_of(FieldKind kind) {
  switch (kind) {
    case FieldKind::kBoolean:
      return "";
    case FieldKind::kInteger:
      return "N";
    case FieldKind::kNumber:
      return "NUMBER";
    case FieldKind::kString:
      return "TEXT";
    case FieldKind::kStrings:
      return "TEXT (repeatable)";
    case FieldKind::kTokens:
      return "ID (repeatable)";
    case FieldKind::kTokenLists:
    case FieldKind::kTokenBiases:
      return "JSON";
    case FieldKind::kBooleanOrCount:
      return "[N]";
    case FieldKind::kBooleanOrNever:
      return "[never]";
  }
  return "VALUE";
}

Option limit_option(Settings& settings, const coordinator::LimitFlag& limit) {
  const bool is_size = limit.unit == LimitUnit::kBytes;
  const uint64_t fallback = coordinator::Limits{}.*limit.field;
  return {std::string(limit.flag),
          is_size                             ? "SIZE"
          : limit.unit == LimitUnit::kSeconds ? "SECONDS"
                                              : "N",
          fmt::format("{} (default: {})", limit.description,
                      is_size ? format_size(fallback) : std::to_string(fallback)),
          [&settings, &limit, is_size](const std::string& text) {
            settings.limits.*limit.field = is_size ? parse_size(text) : parse_count(text);
          }};
}

}  // namespace

Option connect_option(Settings& settings) {
  return {"--connect", "ENDPOINT", "The socket of a running cluster",
          [&](const std::string& text) { settings.connect = parse_endpoint(text); }};
}

Option json_option(Settings& settings, const std::string& description) {
  return {"--json", "", description, [&](const std::string&) { settings.json = true; }};
}

OptionGroup listener_options(Settings& settings) {
  return {"Options",
          {{"--listen", "ENDPOINT",
            fmt::format("The clients' socket; port 0 picks a free one (default: {})", settings.listen),
            [&](const std::string& text) { settings.listen = parse_endpoint(text); }},
           {"--allow-remote", "", "Allow endpoints that other machines can reach, with no authentication",
            [&](const std::string&) { settings.allow_remote = true; }},
           unsupported_option("--http", "off", "off")}};
}

OptionGroup limit_options(Settings& settings) {
  OptionGroup group{"Limits"};
  for (const auto& limit : coordinator::limit_flags()) group.options.push_back(limit_option(settings, limit));
  return group;
}

OptionGroup generation_options(Settings& settings) {
  OptionGroup group{"Generation (defaults are the model's)"};
  for (const coordinator::RequestField& field : coordinator::request_fields()) {
    if (field.name == "adapter") continue;  // --adapter is an option of the replica.
    const std::string flag = flag_of(field.name);
    const std::string value_name = value_name_of(field.kind);
    group.options.push_back({flag, value_name, std::string(field.description), [&](const std::string& text) {
                               settings.generation.push_back({&field, text});
                             }});
    if (value_name.empty() || value_name.starts_with('[')) {
      group.options.push_back(
          {"--no-" + flag.substr(2), "", "The opposite of " + flag, [&](const std::string&) {
             settings.generation.push_back({&field, "false"});
           }});
    }
  }
  return group;
}

OptionGroup bench_options(Settings& settings) {
  const auto count = [](const char* name, const char* description, int32_t& value, int64_t most) {
    return Option{name, "N", fmt::format("{} (default: {})", description, value),
                  [&value, most](const std::string& text) { value = parse_count(text, most); }};
  };
  BenchShape& shape = settings.bench;
  return {"Options",
          {count("--prompt-tokens", "Length of each prompt", shape.prompt_tokens, kMostBenchTokens),
           count("--output-tokens", "Length of each output", shape.output_tokens, kMostBenchTokens),
           count("--streams", "Requests at once, for throughput", shape.streams, kMostBenchStreams),
           count("--num-beams", "Beams of each of those requests", shape.beams, kMostBenchStreams)}};
}

OptionGroup plan_options(Settings& settings) {
  return {"Options",
          {{"--assume-gpus", "NxSIZE", "Plan for GPUs such as 4x16G, and not for this machine",
            [&](const std::string& text) { settings.plan.gpus = parse_gpus(text); }},
           {"--assume-bandwidth", "GB/S", "Memory bandwidth of each GPU, or of the host, such as 900",
            [&](const std::string& text) { settings.plan.bandwidth = 1e9 * parse_positive(text, 1e6); }}}};
}

Option ranks_option(Settings& settings) {
  return {"--ranks", "N", "Processes that share the model (default: to suit the GPUs, or one per NUMA node)",
          [&](const std::string& text) { settings.ranks = parse_count(text); }};
}

OptionGroup unsupported_coordinator_options() {
  return {"", {unsupported_option("--chat-template", "FILE"), unsupported_option("--api-key", "KEY")}};
}

std::vector<OptionGroup> local_cluster_options(Settings& settings) {
  return {{"Replica", {ranks_option(settings)}},
          replica_options(settings),
          limit_options(settings),
          unsupported_replica_options(),
          unsupported_coordinator_options(),
          {"",
           {unsupported_option("--replicas", "N", "1"), unsupported_option("--hosts", "HOSTS"),
            unsupported_option("--hostfile", "FILE")}}};
}

}  // namespace shardwise::launch
