// Attention over the paged cache, for prompts and single tokens alike.
#pragma once

#include <vector>

#include "kernels/cpu/instruction_set.h"
#include "kernels/cpu/kv_cache.h"
#include "kernels/step_layout.h"
#include "kernels/team.h"

namespace shardwise::kernels::cpu {

// So many queries use a run of keys while it is in the cache.
inline constexpr int32_t kItemQueries = 8 * kTileRows;

struct AttentionPass {
  const Attention& op;
  const Batch& batch;
  const std::vector<AttentionItem>& items;
  const AttentionShape& shape;
  const KvCache& cache;
  const float* bias_table;
  RowsView projections;
  RowsView output;
};

void attend(const AttentionPass& pass, const InstructionSet& instructions, Team::Member& member);

}  // namespace shardwise::kernels::cpu
