#include "worker/loading.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "worker/devices/rank_device.h"
#include "worker/rank_messages.h"
#include "worker/resources/cgroup.h"
#include "worker/resources/cores.h"

namespace shardwise::worker {
namespace {

template <typename Stage>
void on_every_rank(collectives::Group& group, const Stage& stage) {
  std::string own_failure;
  try {
    stage();
  } catch (const std::exception& error) {
    own_failure = error.what();
  }
  const std::vector<std::string> failures = group.all_gather(own_failure);
  const auto first = std::ranges::find_if_not(failures, &std::string::empty);
  if (first == failures.begin()) throw LoadFailure(*first);
  if (first != failures.end())
    throw LoadFailure(fmt::format("rank {}: {}", first - failures.begin(), *first));
}

std::unique_ptr<TensorSource> open_tensors(const std::filesystem::path& folder, const ModelSpec& spec,
                                           const ReplicaOptions& options) {
  if (options.random_weights) return std::make_unique<RandomTensors>(spec.stated_type);
  return std::make_unique<CheckpointTensors>(folder);
}

std::vector<RankSurvey> survey_ranks(const LoadedModel& model, const kernels::Shard& shard,
                                     const RankDevice& device, collectives::Group& group) {
  const kernels::DeviceDescription description = model.backend->describe();
  const RankSurvey own{.fingerprint = model.fingerprint,
                       .pid = getpid(),
                       .device = description,
                       .memory = {host_name(), description.free_memory.value_or(available_memory()),
                                  model.backend->footprint(shard)}};
  std::vector<RankSurvey> surveys;
  for (const std::string& bytes : group.all_gather(serialise(own))) {
    surveys.push_back(deserialise<RankSurvey>(bytes));
    surveys.back().memory.gpu = device.gpu_of(static_cast<int32_t>(surveys.size() - 1));
    if (surveys.back().fingerprint != surveys.front().fingerprint) {
      throw LoadFailure(fmt::format("rank {} has another model than rank 0", surveys.size() - 1));
    }
  }
  return surveys;
}

wire::RankReport report_of(const RankSurvey& survey, int32_t blocks) {
  return {.host = survey.memory.host,
          .pid = survey.pid,
          .device = survey.device.device,
          .kernels = survey.device.kernels,
          .threads = survey.device.threads,
          .weight_bytes = survey.memory.footprint.weights,
          .kv_bytes = survey.memory.footprint.block * blocks};
}

}  // namespace

void load_model(const RankOptions& options, collectives::Group& group, LoadedModel& model) {
  const int32_t cores = claim_cores(group);
  RankDevice device(options.replica, group);
  on_every_rank(group, [&] { device.search(); });
  on_every_rank(group, [&] { device.claim(); });
  on_every_rank(group, [&] { model.backend = device.make_backend(cores); });

  std::unique_ptr<TensorSource> tensors;
  kernels::Shard shard{.workspace = kernels::Workspace(0)};
  on_every_rank(group, [&] {
    const std::filesystem::path folder = options.find_model_folder();
    const ModelSpec spec = read_model_spec(folder, options.replica.max_context);
    const kernels::DeviceDescription description = model.backend->describe();
    tensors = open_tensors(folder, spec, options.replica);
    Model built = build_model(
        spec, *tensors, group.rank(), group.size(),
        {.precision = options.replica.dtype,
         .step_rows = description.step_rows,
         .narrows_exactly = description.widens_freely,
         .activation_type = [&](kernels::DType type) { return model.backend->activation_type(type); }});
    shard = std::move(built.shard);
    model.programs = std::move(built.programs);
    model.fingerprint = spec.fingerprint;
    model.precision = shard.attention.cache_type;
    model.limits = {.vocabulary_size = spec.vocabulary_size,
                    .context_length = spec.context_length,
                    .source_length = spec.source_length(),
                    .step_rows = description.step_rows};
  });

  const std::vector<RankSurvey> surveys = survey_ranks(model, shard, device, group);
  on_every_rank(group, [&] {
    std::vector<RankMemory> memories;
    for (const RankSurvey& survey : surveys) memories.push_back(survey.memory);
    const kernels::CacheSize cache =
        plan_cache(memories, options.replica, model.limits.context_length + model.limits.source_length);
    model.backend->load(shard, cache);
    model.limits.block_count = cache.blocks;
    if (options.replica.workload == Workload::kBatch) model.limits.retained_blocks = cache.committed_blocks;
    for (const RankSurvey& survey : surveys) model.ranks.push_back(report_of(survey, cache.blocks));
  });
}

}  // namespace shardwise::worker
