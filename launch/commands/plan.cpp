#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <thread>

#include "launch/commands/commands.h"
#include "launch/commands/read_bandwidth.h"
#include "launch/hub/model_config.h"
#include "launch/supervisor/placement.h"
#include "launch/system/sizes.h"
#include "launch/system/standard_output.h"

namespace shardwise::launch {
namespace {

using Json = nlohmann::ordered_json;

// The usual data-centre GPU up to each size.
struct GpuKind {
  uint64_t gibibytes;
  const char* name;
  int32_t architecture;
  double bandwidth;
};

constexpr GpuKind kGpuKinds[] = {{16, "T4", 75, 320e9},
                                 {24, "A10", 86, 600e9},
                                 {48, "A100 40GB", 80, 1555e9},
                                 {80, "A100 80GB", 80, 2039e9},
                                 {UINT64_MAX >> 30, "H200", 90, 4800e9}};

worker::Machine assumed_machine(const AssumedGpus& assumed) {
  const GpuKind& kind = *std::ranges::find_if(
      kGpuKinds, [&](const GpuKind& candidate) { return assumed.memory <= candidate.gibibytes << 30; });
  worker::Machine machine;
  for (int32_t index = 0; index < assumed.count; ++index) {
    machine.gpus.push_back({.index = index,
                            .name = fmt::format("assumed {}", kind.name),
                            .uuid = std::to_string(index),
                            .architecture = kind.architecture,
                            .memory = assumed.memory,
                            .bandwidth = kind.bandwidth});
  }
  return machine;
}

Json describe_rank(const worker::RankPlan& rank, const worker::ReplicaPlan& plan, double memory_fraction) {
  const auto& [host, available, footprint, gpu] = rank.memory;
  Json description = {{"device", gpu ? fmt::format("cuda:{}", gpu->index) : "cpu"}};
  if (gpu) description["gpu"] = gpu->name;
  description.update(
      {{"weight_bytes", footprint.weights},
       {"workspace_bytes", footprint.working},
       {"kv_bytes", footprint.block * plan.blocks},
       {"kv_bytes_per_token", footprint.block / kernels::kBlockTokens},
       {"allowed_bytes", static_cast<uint64_t>(static_cast<double>(available) * memory_fraction)},
       {"streamed_bytes", rank.streamed_bytes}});
  return description;
}

Json list_assumptions(const Settings& settings, const worker::ReplicaPlan& plan, double host_bandwidth) {
  const std::optional<worker::Gpu>& gpu = plan.ranks.front().memory.gpu;
  const char* const origin = settings.plan.bandwidth ? "--assume-bandwidth"
                             : gpu                   ? "its nominal figure"
                                                     : "measured just now";
  Json assumptions = {fmt::format("each token reads the weights once, at {:.0f} GB/s {} ({})",
                                  (gpu ? gpu->bandwidth : host_bandwidth) / 1e9,
                                  gpu ? "on each " + gpu->name : "for all the ranks together", origin)};
  assumptions.push_back(fmt::format(
      "attention{} take no time, so the real rate is lower",
      plan.all_reduces > 0 ? fmt::format(" and the {} all-reduces of each token", plan.all_reduces)
                           : " and sampling"));
  assumptions.push_back(
      gpu ? fmt::format("no other program uses the GPUs, and CUDA keeps {} of each one's {}",
                        format_size(reserved_memory(*gpu)), format_size(gpu->memory))
          : "the ranks share the memory that is available now");
  if (!settings.rank.replica.dtype) {
    assumptions.push_back("the weights have the type that config.json states, or f32 if it states none");
  }
  return assumptions;
}

Json build_report(const Settings& settings, const worker::Machine& machine, const worker::ReplicaPlan& plan) {
  double host_bandwidth = settings.plan.bandwidth.value_or(0);
  if (machine.gpus.empty() && host_bandwidth == 0) {
    host_bandwidth = measure_read_bandwidth(static_cast<int>(std::thread::hardware_concurrency()));
  }
  Json ranks = Json::array();
  for (const worker::RankPlan& rank : plan.ranks) {
    ranks.push_back(describe_rank(rank, plan, settings.rank.replica.memory_fraction));
  }
  Json report = {{"model", settings.model.name},
                 {"fits", plan.shortage.empty()},
                 {"gpus", machine.gpus.size()},
                 {"precision", name_of(plan.precision)},
                 {"activations", name_of(plan.activation_type)},
                 {"ranks", ranks},
                 {"kv_tokens", plan.cache_tokens()},
                 {"context_length", plan.context_length},
                 {"longest_sequence", std::min(plan.cache_tokens(), plan.context_length)},
                 {"estimated_tokens_per_second", 1 / plan.streaming_seconds(host_bandwidth)},
                 {"assumptions", list_assumptions(settings, plan, host_bandwidth)}};
  if (!plan.shortage.empty()) report["shortage"] = plan.shortage;
  return report;
}

std::string describe_report(const Json& report) {
  const auto text = [&](const char* name) { return report.at(name).get<std::string>(); };
  const auto count = [&](const char* name) { return report.at(name).get<int64_t>(); };
  const Json& ranks = report.at("ranks");
  std::string lines =
      fmt::format("{}: {} rank{} on {}, with {} weights and {} activations\n\n", text("model"), ranks.size(),
                  ranks.size() == 1 ? "" : "s",
                  count("gpus") > 0 ? fmt::format("{} of {} GPUs", ranks.size(), count("gpus")) : "the CPU",
                  text("precision"), text("activations"));
  const auto add_row = [&](const auto&... cells) {
    lines += fmt::format("{:>4}  {:<8}{:>11}{:>11}{:>11}{:>11}\n", cells...);
  };
  add_row("Rank", "Device", "Weights", "Workspace", "KV cache", "Allowed");
  for (size_t index = 0; index < ranks.size(); ++index) {
    const auto size = [&](const char* name) { return format_size(ranks[index].at(name)); };
    add_row(index, ranks[index].at("device").get<std::string>(), size("weight_bytes"),
            size("workspace_bytes"), size("kv_bytes"), size("allowed_bytes"));
  }
  lines +=
      report.at("fits") == false
          ? "\nIt does not fit.\n"
          : fmt::format("\nIt fits. The KV cache holds {} tokens, and the longest sequence is {} tokens.\n",
                        count("kv_tokens"), count("longest_sequence"));
  lines += fmt::format(
      "Estimate: at most {:.1f} tokens/s in one stream, bound by memory bandwidth. This assumes:\n",
      report.at("estimated_tokens_per_second").get<double>());
  for (const Json& assumption : report.at("assumptions"))
    lines += "  - " + assumption.get<std::string>() + "\n";
  return lines;
}

}  // namespace

void run_plan(const Settings& settings) {
  const std::filesystem::path config = find_config(settings.model);
  worker::Machine machine =
      settings.plan.gpus ? assumed_machine(*settings.plan.gpus) : this_machine(settings.rank.replica);
  for (worker::Gpu& gpu : machine.gpus) gpu.bandwidth = settings.plan.bandwidth.value_or(gpu.bandwidth);
  const worker::ReplicaPlan plan =
      plan_replica(config, settings.rank.replica, machine, choose_ranks(settings, config, machine));
  const Json report = build_report(settings, machine, plan);
  // A path need not be UTF-8.
  write_output(settings.json ? report.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n"
                             : describe_report(report));
  if (!plan.shortage.empty()) throw std::runtime_error(plan.shortage);
}

}  // namespace shardwise::launch
