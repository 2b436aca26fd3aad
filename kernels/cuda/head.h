// The TopCandidates op: the logits stay on the GPU, and only the candidates come back.
#pragma once

#include "kernels/cuda/device/candidates.h"
#include "kernels/cuda/multiplier.h"
#include "kernels/cuda/parcel.h"

namespace shardwise::kernels::cuda {

class Head {
 public:
  Head(const LoadedShard& shard, const Multiplier& multiplier, const Stream& stream)
      : shard_(shard), multiplier_(multiplier), stream_(stream), questions_(stream), answers_(stream) {}

  // Returns once the GPU has finished this and all earlier work.
  void answer(const TopCandidates& op, const Questions& questions, Answers& answers);

 private:
  void plan_searches(const Questions& questions, const Answers& answers, int32_t slices);
  void search(Range queries, const SearchArguments& all) const;

  const LoadedShard& shard_;
  const Multiplier& multiplier_;
  const Stream& stream_;
  Parcel questions_;
  Parcel answers_;
  std::vector<Search> searches_;
};

}  // namespace shardwise::kernels::cuda
