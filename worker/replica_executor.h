// Runs each step on every rank: the leader sends out the plan, and joins the ranks' answers.
#pragma once

#include "worker/engine/executor.h"
#include "worker/loading.h"

namespace shardwise::worker {

class ReplicaExecutor final : public Executor {
 public:
  ReplicaExecutor(LoadedModel& model, collectives::Group& group) : model_(model), group_(group) {}

  // On the leader.
  const kernels::Answers& run(const StepPlan& plan) override;
  void dismiss_followers();

  // On every other rank. Returns once dismissed.
  void follow();

 private:
  // Returns every rank's answers, serialised, or nothing if this rank's are all there is.
  std::vector<std::string> compute(const StepPlan& plan);

  LoadedModel& model_;
  collectives::Group& group_;
  kernels::Answers answers_;
};

}  // namespace shardwise::worker
