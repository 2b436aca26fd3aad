#include "worker/replica_executor.h"

#include "worker/merge_answers.h"
#include "worker/rank_messages.h"

namespace shardwise::worker {

const kernels::Answers& ReplicaExecutor::run(const StepPlan& plan) {
  if (group_.size() > 1) group_.all_gather(serialise(plan));
  std::vector<kernels::Answers> parts;
  for (const std::string& bytes : compute(plan)) parts.push_back(deserialise<kernels::Answers>(bytes));
  if (!parts.empty()) answers_ = merge_answers(plan.questions, parts);
  return answers_;
}

// No plan serialises to nothing, so that can stand for the end.
void ReplicaExecutor::dismiss_followers() { group_.all_gather({}); }

void ReplicaExecutor::follow() {
  while (true) {
    const std::string plan = std::move(group_.all_gather({}).front());
    if (plan.empty()) return;
    compute(deserialise<StepPlan>(plan));
  }
}

std::vector<std::string> ReplicaExecutor::compute(const StepPlan& plan) {
  kernels::Backend& backend = *model_.backend;
  if (!plan.encoder_batch.tokens.empty())
    backend.run(model_.programs.encode, plan.encoder_batch, {}, answers_);
  if (!plan.batch.tokens.empty()) backend.run(model_.programs.decode, plan.batch, plan.questions, answers_);
  backend.run(model_.programs.head, plan.batch, plan.questions, answers_);
  if (group_.size() == 1) return {};
  return group_.all_gather(serialise(answers_));
}

}  // namespace shardwise::worker
