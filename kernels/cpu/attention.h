// Causal attention over the paged cache, for prompts and single tokens alike.
#pragma once

#include <vector>

#include "kernels/cpu/kv_cache.h"
#include "kernels/cpu/matmul.h"

namespace shardwise::kernels::cpu {

// One thread's unit of attention: some of the queries, counted [token][head], that share one KV head.
struct AttentionItem {
  const SequenceRows* sequence = nullptr;
  int32_t kv_head = 0;
  Range queries;
};

// The items are the same for every layer of a step.
void plan_attention(const Batch& batch, const AttentionShape& shape, std::vector<AttentionItem>& items);

struct AttentionPass {
  const Attention& op;
  const Batch& batch;
  const std::vector<AttentionItem>& items;
  const AttentionShape& shape;
  const KvCache& cache;
  RowsView projections;
  RowsView output;
};

void attend(const AttentionPass& pass, const InstructionSet& instructions, Team::Member& member);

}  // namespace shardwise::kernels::cpu
