// Puts ops on the stream.
#pragma once

#include "kernels/cuda/cuda_backend.h"
#include "kernels/cuda/head.h"
#include "kernels/cuda/step_uploader.h"

namespace shardwise::kernels::cuda {

// A visitor of Op. Apart from TopCandidates, nothing here waits or reads anything of the batch but `step`, so
// it can be captured in a graph.
struct OpLauncher {
  const LoadedShard& shard;
  const Multiplier& multiplier;
  Head& head;
  DeviceReducer* reducer;
  cudaStream_t stream;
  int32_t multiprocessors;
  const DeviceStep& step;
  const Questions& questions;
  Answers& answers;

  void operator()(const Embed& op) const;
  void operator()(const AddNorm& op) const;
  void operator()(const Linear& op) const;
  void operator()(const AllReduce& op) const;
  void operator()(const RotaryAngles& op) const;
  void operator()(const RotateAndStore& op) const;
  void operator()(const Attention& op) const;
  void operator()(const GatherOutputs& op) const;
  void operator()(const CopyBlocks& op) const;
  void operator()(const TopCandidates& op) const { head.answer(op, questions, answers); }

 private:
  [[nodiscard]] int32_t count(Rows rows) const { return rows == Rows::kTokens ? step.rows : step.outputs; }
  [[nodiscard]] DeviceNorm resolve(const std::optional<Norm>& norm) const;
};

}  // namespace shardwise::kernels::cuda
