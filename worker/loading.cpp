#include "worker/loading.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "kernels/cpu/cpu_backend.h"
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

std::unique_ptr<kernels::Backend> make_backend(const ReplicaOptions& options, int32_t cores,
                                               kernels::Reducer& reducer) {
  if (options.device == Device::kCuda)
    throw std::runtime_error("this build has no CUDA backend: use --device cpu");
  return kernels::cpu::make_backend(kernels::cpu::choose_instruction_set(), options.threads.value_or(cores),
                                    reducer);
}

std::vector<RankSurvey> survey_ranks(const LoadedModel& model, const kernels::Shard& shard,
                                     collectives::Group& group) {
  const RankSurvey own{.fingerprint = model.fingerprint,
                       .pid = getpid(),
                       .device = model.backend->describe(),
                       .memory = {host_name(), available_memory(), model.backend->footprint(shard)}};
  std::vector<RankSurvey> surveys;
  for (const std::string& bytes : group.all_gather(serialise(own))) {
    surveys.push_back(deserialise<RankSurvey>(bytes));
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

LoadedModel load_model(const RankOptions& options, collectives::Group& group) {
  const int32_t cores = claim_cores(group);
  LoadedModel model;
  std::optional<CheckpointTensors> tensors;
  kernels::Shard shard{.workspace = kernels::Workspace(0)};

  on_every_rank(group, [&] {
    model.backend = make_backend(options.replica, cores, group);
    const std::filesystem::path folder = options.find_model_folder();
    const ModelSpec spec = read_model_spec(folder, options.replica.max_context);
    const int32_t step_rows = model.backend->describe().step_rows;
    Model built = build_model(
        spec, tensors.emplace(folder), group.rank(), group.size(),
        {.precision = options.replica.dtype,
         .step_rows = step_rows,
         .activation_type = [&](kernels::DType type) { return model.backend->activation_type(type); }});
    shard = std::move(built.shard);
    model.programs = std::move(built.programs);
    model.fingerprint = spec.fingerprint;
    model.precision = shard.attention.cache_type;
    model.limits = {.vocabulary_size = spec.vocabulary_size,
                    .context_length = spec.context_length,
                    .source_length = spec.source_length(),
                    .step_rows = step_rows};
  });

  const std::vector<RankSurvey> surveys = survey_ranks(model, shard, group);
  on_every_rank(group, [&] {
    std::vector<RankMemory> memories;
    for (const RankSurvey& survey : surveys) memories.push_back(survey.memory);
    const kernels::CacheSize cache =
        plan_cache(memories, options.replica, model.limits.context_length + model.limits.source_length);
    model.backend->load(shard, cache);
    model.limits.block_count = cache.blocks;
    for (const RankSurvey& survey : surveys) model.ranks.push_back(report_of(survey, cache.blocks));
  });
  return model;
}

}  // namespace shardwise::worker
