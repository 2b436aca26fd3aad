#include "worker/resources/replica_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "kernels/cpu/cpu_backend.h"
#include "kernels/cuda/layout/gpu_layout.h"
#include "worker/model/model.h"

namespace shardwise::worker {
namespace {

using kernels::DType;

constexpr uint64_t kMostReservedBytes = 768 << 20;
// Room for a few long conversations, or for dozens of short ones.
constexpr int32_t kUsefulCacheTokens = 16384;
// About what published figures give for a small all-reduce, from two GPUs to eight.
constexpr double kAllReduceSeconds = 20e-6;
// More ranks take longer to start, so they must save this much on each token.
constexpr double kWorthwhileSeconds = 1e-3;

struct NoPeers final : kernels::Reducer {
  void all_reduce(std::span<float> /*values*/) override {}
};

uint64_t streamed_bytes(const Model& model) {
  uint64_t bytes = 0;
  const auto add = [&](kernels::MatrixId id) {
    const kernels::Matrix& matrix = model.shard.matrices[static_cast<size_t>(id)];
    for (const kernels::MatrixView& part : matrix.parts) {
      bytes += size_of(matrix.type) * static_cast<uint64_t>(part.outputs) * part.inputs;
    }
  };
  for (const kernels::Program* program : {&model.programs.decode, &model.programs.head}) {
    for (const kernels::Op& op : *program) {
      if (const auto* linear = std::get_if<kernels::Linear>(&op)) add(linear->matrix);
      if (const auto* head = std::get_if<kernels::TopCandidates>(&op)) add(head->head);
    }
  }
  return bytes;
}

// Builds each rank's shard as the worker does, over weights that take no memory.
class Planner {
 public:
  Planner(const std::filesystem::path& model, const ReplicaOptions& options, const Machine& machine)
      : spec_(read_model_spec(model, options.max_context)),
        tensors_(spec_.stated_type),
        options_(options),
        machine_(machine),
        cpu_(kernels::cpu::make_backend(kernels::cpu::choose_instruction_set(), 1, no_peers_)) {}

  [[nodiscard]] int32_t query_heads() const { return spec_.decoder.attention.query_heads; }

  [[nodiscard]] ReplicaPlan plan(int32_t ranks) const {
    ReplicaPlan plan{.context_length = spec_.context_length};
    std::vector<RankMemory> memories;
    for (int32_t rank = 0; rank < ranks; ++rank) {
      const Model model =
          build_model(spec_, tensors_, rank, ranks,
                      {.precision = options_.dtype,
                       .step_rows = on_gpus() ? kernels::cuda::kStepRows : cpu_->describe().step_rows,
                       .activation_type = [&](DType type) { return activation_type(rank, type); }});
      memories.push_back(memory_of(rank, model.shard));
      plan.ranks.push_back({memories.back(), streamed_bytes(model)});
      plan.precision = model.shard.attention.cache_type;
      plan.all_reduces =
          static_cast<int32_t>(std::ranges::count_if(model.programs.decode, [](const kernels::Op& op) {
            return holds_alternative<kernels::AllReduce>(op);
          }));
    }
    plan.activation_type = activation_type(0, plan.precision);
    try {
      plan.blocks = plan_cache(memories, options_, spec_.context_length + spec_.source_length()).blocks;
    } catch (const MemoryShortage& shortage) {
      plan.shortage = shortage.what();
    }
    return plan;
  }

 private:
  [[nodiscard]] bool on_gpus() const { return !machine_.gpus.empty(); }

  [[nodiscard]] DType activation_type(int32_t rank, DType precision) const {
    return on_gpus() ? kernels::cuda::activation_type(machine_.gpus[rank].architecture, precision)
                     : cpu_->activation_type(precision);
  }

  [[nodiscard]] RankMemory memory_of(int32_t rank, const kernels::Shard& shard) const {
    constexpr const char* kHost = "this machine";
    if (!on_gpus()) return {kHost, machine_.host_memory, cpu_->footprint(shard)};
    const Gpu& gpu = machine_.gpus[rank];
    return {kHost, gpu.memory - reserved_memory(gpu), kernels::cuda::footprint(shard), gpu};
  }

  ModelSpec spec_;
  RandomTensors tensors_;
  const ReplicaOptions& options_;
  const Machine& machine_;
  NoPeers no_peers_;
  std::unique_ptr<kernels::Backend> cpu_;
};

bool has_useful_cache(const ReplicaPlan& plan, const ReplicaOptions& options) {
  if (!plan.shortage.empty()) return false;
  if (options.kv_memory) return true;
  return plan.cache_tokens() >= std::max(kUsefulCacheTokens, options.max_context ? plan.context_length : 0);
}

// Fewer GPUs than this cannot even hold the weights.
int32_t least_width(const Planner& planner, const std::vector<Gpu>& gpus) {
  const uint64_t weights = planner.plan(1).ranks.front().memory.footprint.weights;
  int32_t width = 0;
  for (uint64_t memory = 0; memory < weights && width < std::ssize(gpus); ++width)
    memory += gpus[width].memory;
  return width;
}

}  // namespace

double ReplicaPlan::streaming_seconds(double host_bandwidth) const {
  double seconds = 0;
  for (const RankPlan& rank : ranks) {
    const auto bytes = static_cast<double>(rank.streamed_bytes);
    const std::optional<Gpu>& gpu = rank.memory.gpu;
    seconds = gpu ? std::max(seconds, bytes / gpu->bandwidth) : seconds + bytes / host_bandwidth;
  }
  return seconds;
}

uint64_t reserved_memory(const Gpu& gpu) { return std::min(kMostReservedBytes, gpu.memory / 16); }

ReplicaPlan plan_replica(const std::filesystem::path& model, const ReplicaOptions& options,
                         const Machine& machine, int32_t ranks) {
  if (!machine.gpus.empty() && ranks > std::ssize(machine.gpus)) {
    throw std::runtime_error(fmt::format("too few GPUs: --ranks {} needs one for each rank, and has {}",
                                         ranks, machine.gpus.size()));
  }
  return Planner(model, options, machine).plan(ranks);
}

int32_t choose_width(const std::filesystem::path& model, const ReplicaOptions& options,
                     const Machine& machine, Workload workload) {
  const auto gpus = static_cast<int32_t>(machine.gpus.size());
  if (gpus == 1 || (gpus == 0 && machine.numa_nodes == 1)) return 1;
  const Planner planner(model, options, machine);
  if (gpus == 0) return std::min(machine.numa_nodes, planner.query_heads());

  const int32_t widest = std::min(gpus, planner.query_heads());
  std::map<int32_t, double> token_seconds;
  for (int32_t width = least_width(planner, machine.gpus); width <= widest; ++width) {
    const ReplicaPlan plan = planner.plan(width);
    if (!has_useful_cache(plan, options)) continue;
    // It also takes its share of the GPUs that would be left over by as many such replicas as fit.
    if (workload != Workload::kOnePrompt) return std::min(gpus / (gpus / width), widest);
    token_seconds[width] = plan.streaming_seconds() + plan.all_reduces * kAllReduceSeconds;
  }
  for (const auto& [width, seconds] : token_seconds) {
    const double worth_beating = seconds - kWorthwhileSeconds;
    if (std::ranges::none_of(token_seconds,
                             [&](const auto& other) { return other.second < worth_beating; })) {
      return width;
    }
  }
  return widest;
}

}  // namespace shardwise::worker
