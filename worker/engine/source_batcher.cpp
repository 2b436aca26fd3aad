#include "worker/engine/source_batcher.h"

#include <algorithm>

namespace shardwise::worker {
namespace {

// A preemption can free a block that a copy has yet to read, and the encoder runs before the copies.
bool would_spoil_a_copy(const Request& request, const kernels::Batch& batch) {
  const std::span<const BlockId> blocks = request.source_table->blocks();
  return std::ranges::any_of(batch.block_copies, [blocks](const kernels::BlockCopy& copy) {
    return std::ranges::find(blocks, copy.source) != blocks.end();
  });
}

void add_source(Request& request, kernels::Batch& batch) {
  const auto first_row = static_cast<int32_t>(batch.tokens.size());
  const int32_t length = request.source_length();
  const int32_t first_block = request.source_table->list_in(batch, length);
  batch.sequences.push_back({.first_row = first_row, .row_count = length, .first_block = first_block});
  batch.sources.push_back(
      {.first_row = first_row, .row_count = length, .length = length, .first_block = first_block});
  batch.tokens.insert(batch.tokens.end(), request.job.source.begin(), request.job.source.end());
  request.source_table->fill(request.job.source, length);
}

}  // namespace

// Clients take turns at going first, and the first source always fits.
void SourceBatcher::deal(const std::vector<Client*>& clients, StepPlan& plan) {
  encoding_.clear();
  for (Client* client : clients) {
    if (client->source_rows > 0) encoding_.push_back(client);
  }
  std::ranges::stable_sort(encoding_, {}, &Client::last_source_turn);
  kernels::Batch& batch = plan.encoder_batch;
  for (Client* client : encoding_) {
    for (const Bundle* bundle : client->running) {
      Request& request = *bundle->request;
      if (!request.awaits_encoder()) continue;
      if (!batch.tokens.empty() && std::ssize(batch.tokens) + request.source_length() > step_rows_) return;
      if (would_spoil_a_copy(request, plan.batch)) continue;
      client->last_source_turn = ++turns_;
      add_source(request, batch);
    }
  }
}

}  // namespace shardwise::worker
