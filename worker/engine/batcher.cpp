#include "worker/engine/batcher.h"

#include <algorithm>

namespace shardwise::worker {
namespace {

// Attention is inefficient on shorter chunks, so clients take turns rather than split a step any finer.
constexpr int32_t kShortestTurn = 64;

// The most rows that one client may have, when those that need fewer leave the rest to the others.
int64_t equal_share(std::vector<Client*>& clients, int64_t rows) {
  std::sort(clients.begin(), clients.end(),
            [](const Client* left, const Client* right) { return left->prompt_rows < right->prompt_rows; });
  int64_t sharing = std::ssize(clients);
  for (const Client* client : clients) {
    if (sharing == 1 || client->prompt_rows * sharing > rows) break;
    rows -= client->prompt_rows;
    --sharing;
  }
  return (rows + sharing - 1) / sharing;
}

}  // namespace

const std::vector<Reader>& Batcher::deal(const std::vector<Client*>& clients, kernels::Batch& batch) {
  readers_.clear();
  prompting_.clear();
  for (Client* client : clients) {
    for (Sequence* sequence : client->running) {
      if (sequence->pending_rows() == 1) add_rows(*sequence, 1, batch);
    }
    if (client->prompt_rows > 0) prompting_.push_back(client);
  }
  if (!prompting_.empty()) deal_prompt_rows(batch);
  return readers_;
}

int32_t Batcher::rows_left(const kernels::Batch& batch) const {
  return step_rows_ - static_cast<int32_t>(batch.tokens.size());
}

void Batcher::deal_prompt_rows(kernels::Batch& batch) {
  const int32_t turn =
      std::max(kShortestTurn, static_cast<int32_t>(equal_share(prompting_, rows_left(batch))));
  std::sort(prompting_.begin(), prompting_.end(), [](const Client* left, const Client* right) {
    return std::pair(left->last_prompt_turn, left->running.front()->admission) <
           std::pair(right->last_prompt_turn, right->running.front()->admission);
  });
  for (Client* client : prompting_) {
    if (rows_left(batch) == 0) break;
    client->last_prompt_turn = ++turns_;
    add_chunks(*client, std::min(turn, rows_left(batch)), batch);
  }
}

void Batcher::add_chunks(const Client& client, int32_t allowance, kernels::Batch& batch) {
  for (Sequence* sequence : client.running) {
    if (allowance == 0) return;
    if (sequence->pending_rows() == 0) continue;
    // Another sequence may have computed more of its prefix by now, even in this very batch.
    sequence->request->count_cached_tokens(sequence->skip_cached_rows());
    const int32_t pending = sequence->pending_rows();
    if (pending > allowance) {
      // Only full blocks can be shared, so a long chunk stops at the end of one.
      const int32_t overhang = (sequence->table->filled() + allowance) % kernels::kBlockTokens;
      add_rows(*sequence, allowance >= kShortestTurn ? allowance - overhang : allowance, batch);
      return;
    }
    add_rows(*sequence, pending, batch);
    allowance -= pending;
  }
}

void Batcher::add_rows(Sequence& sequence, int32_t row_count, kernels::Batch& batch) {
  const Request& request = *sequence.request;
  BlockTable& table = *sequence.table;
  const int32_t start = table.filled();
  const int32_t end = start + row_count;
  const auto first_row = static_cast<int32_t>(batch.tokens.size());
  batch.sequences.push_back({.first_row = first_row,
                             .row_count = row_count,
                             .first_position = start,
                             .first_block = static_cast<int32_t>(batch.block_tables.size())});
  batch.tokens.insert(batch.tokens.end(), sequence.tokens.begin() + start, sequence.tokens.begin() + end);
  const std::span<const BlockId> blocks = table.blocks().first(blocks_for(end));
  batch.block_tables.insert(batch.block_tables.end(), blocks.begin(), blocks.end());
  table.fill(sequence.tokens, row_count);

  const auto read = [&](int32_t position, Reader::Purpose purpose) {
    readers_.push_back({&sequence, purpose, position, static_cast<int32_t>(batch.output_rows.size())});
    batch.output_rows.push_back(first_row + position - start);
  };
  if (request.is_scoring_prompt()) {
    const int32_t last = std::min(end, request.prompt_length() - 1);
    for (int32_t position = std::max(start, request.scored_rows); position < last; ++position) {
      read(position, Reader::Purpose::kPromptLogprob);
    }
  }
  if (end < sequence.length()) return;
  read(end - 1, Reader::Purpose::kNextToken);
  if (request.prompt_runner == &sequence) fork_followers(sequence);
}

// Each follower draws its first token from the runner's last row.
void Batcher::fork_followers(Sequence& runner) {
  Request& request = *runner.request;
  request.prompt_runner = nullptr;
  request.cached_tokens_fixed = true;
  Reader reader = readers_.back();
  for (Sequence& follower : request.sequences) {
    if (follower.state != Sequence::State::kRunning || follower.table) continue;
    follower.table.emplace(*runner.table);
    reader.sequence = &follower;
    readers_.push_back(reader);
  }
}

}  // namespace shardwise::worker
