// Loads each rank's shard, in stages that all the ranks pass or fail together.
#pragma once

#include <memory>
#include <stdexcept>

#include "comm/collectives/group.h"
#include "comm/wire/messages.h"
#include "worker/engine/engine.h"
#include "worker/model/model.h"
#include "worker/rank.h"

namespace shardwise::worker {

struct LoadedModel {
  std::unique_ptr<kernels::Backend> backend;
  Programs programs;
  EngineLimits limits;
  uint64_t fingerprint = 0;
  kernels::DType precision = kernels::DType::kF32;
  std::vector<wire::RankReport> ranks;
};

// Thrown on every rank when any one fails to load, with the first one's reason.
class LoadFailure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Fills a model of the caller's, so that a failure does not destroy its backend.
void load_model(const RankOptions& options, collectives::Group& group, LoadedModel& model);

}  // namespace shardwise::worker
