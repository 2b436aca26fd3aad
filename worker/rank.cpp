#include "worker/rank.h"

#include <spdlog/spdlog.h>

#include <cstdlib>

#include "worker/leader.h"
#include "worker/replica_executor.h"
#include "worker/resources/cores.h"

namespace shardwise::worker {
namespace {

int serve(LoadedModel& model, collectives::Group& group, std::optional<CoordinatorLink>& link) {
  ReplicaExecutor executor(model, group);
  if (!group.is_leader()) {
    executor.follow();
    return 0;
  }
  const int exit_status = lead(model, executor, *link);
  executor.dismiss_followers();
  return exit_status;
}

void report_failure(std::optional<CoordinatorLink>& link, const std::string& reason) {
  spdlog::error("{}", reason);
  if (link) link->announce({.state = wire::ReplicaState::kFailed, .failure = reason});
  link.reset();
}

}  // namespace

int run_rank(const RankOptions& options) {
  undo_default_binding();
  std::unique_ptr<collectives::Group> group = collectives::join_group();
  std::optional<CoordinatorLink> link;
  // After a failure the GPU may be stuck, and freeing its memory would wait for ever. So the model lies
  // outside the block that unwinds, and no handler returns.
  LoadedModel model;
  try {
    if (group->is_leader()) link.emplace(options.coordinator, options.orphan_timeout);
    load_model(options, *group, model);
    return serve(model, *group, link);
  } catch (const LoadFailure& failure) {
    if (group->is_leader()) report_failure(link, failure.what());
    group.reset();
    std::_Exit(1);
  } catch (const std::exception& error) {
    report_failure(link, fmt::format("rank {} failed: {}", group->rank(), error.what()));
    group->abort();
    std::_Exit(1);
  }
}

}  // namespace shardwise::worker
