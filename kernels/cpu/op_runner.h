// Runs ops on one thread of the team.
#pragma once

#include <optional>
#include <vector>

#include "kernels/backend.h"
#include "kernels/cpu/attention.h"
#include "kernels/cpu/candidates.h"
#include "kernels/cpu/matmul.h"

namespace shardwise::kernels::cpu {

// The head runs over this many outputs at a time, which bounds the memory of the logits.
inline constexpr int32_t kLogitRows = 24 * kTileRows;

// A shard as the CPU holds it.
struct LoadedShard {
  Pages weight_memory;
  std::vector<PackedMatrix> matrices;
  std::vector<std::vector<float>> vectors;
  AttentionShape attention;
  KvCache cache;
  Pages workspace;
  Pages logit_memory;
  Buffer logits;
};

// One call of Backend::run, with what its ops share worked out once.
struct Step {
  const Batch& batch;
  const Questions& questions;
  Answers& answers;
  const std::vector<RowPlace>& places;
  const std::vector<AttentionItem>& past_items;
  const std::vector<AttentionItem>& source_items;
};

// A visitor of Op. Each call returns when the whole team has finished the op.
struct OpRunner {
  const InstructionSet& instructions;
  const LoadedShard& shard;
  const Step& step;
  Reducer& reducer;
  CandidateFinder& finder;
  Team::Member& member;

  void operator()(const Embed& op) const;
  void operator()(const AddNorm& op) const;
  void operator()(const Linear& op) const;
  void operator()(const AllReduce& op) const;
  void operator()(const RotaryAngles& op) const;
  void operator()(const RotateAndStore& op) const;
  void operator()(const Attention& op) const;
  void operator()(const GatherOutputs& op) const;
  void operator()(const CopyBlocks& op) const;
  void operator()(const TopCandidates& op) const;

 private:
  [[nodiscard]] int32_t count(Rows rows) const;
  [[nodiscard]] RowsView view(const Buffer& buffer) const;
  [[nodiscard]] const PackedMatrix& matrix(MatrixId id) const;
  [[nodiscard]] const float* vector(std::optional<VectorId> id) const;
  void normalise(const std::optional<Norm>& norm, NormRow row) const;
  void prepare_head(float* head, const std::optional<Norm>& norm, const float* angles) const;
};

}  // namespace shardwise::kernels::cpu
