#include "worker/engine/batcher.h"

#include <algorithm>
#include <utility>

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
  rows_left_ = step_rows_;
  pieces_.clear();
  prompting_.clear();
  for (Client* client : clients) {
    for (Bundle* bundle : client->running) {
      if (bundle->request->awaits_encoder()) continue;
      for (int32_t member = 0; member < std::ssize(bundle->sequences); ++member) {
        if (bundle->sequences[member].pending_rows() == 1) deal_rows(*bundle, member, 1, batch);
      }
    }
    if (client->prompt_rows > 0) prompting_.push_back(client);
  }
  if (!prompting_.empty()) deal_prompt_rows(batch);
  lay_out(batch);
  return readers_;
}

void Batcher::deal_prompt_rows(kernels::Batch& batch) {
  const int32_t turn = std::max(kShortestTurn, static_cast<int32_t>(equal_share(prompting_, rows_left_)));
  std::sort(prompting_.begin(), prompting_.end(), [](const Client* left, const Client* right) {
    return std::pair(left->last_prompt_turn, left->running.front()->admission) <
           std::pair(right->last_prompt_turn, right->running.front()->admission);
  });
  for (Client* client : prompting_) {
    if (rows_left_ == 0) break;
    client->last_prompt_turn = ++turns_;
    deal_chunks(*client, std::min(turn, rows_left_), batch);
  }
}

void Batcher::deal_chunks(const Client& client, int32_t allowance, kernels::Batch& batch) {
  for (Bundle* bundle : client.running) {
    if (bundle->request->awaits_encoder()) continue;
    for (int32_t member = 0; member < std::ssize(bundle->sequences); ++member) {
      Sequence& sequence = bundle->sequences[member];
      if (allowance == 0) return;
      if (sequence.pending_rows() == 0) continue;
      // Another sequence may have computed more of its prefix by now, even in this very batch.
      bundle->request->count_cached_tokens(bundle->skip_cached_rows(sequence));
      const int32_t pending = sequence.pending_rows();
      if (pending > allowance) {
        // Only full blocks can be shared, so a long chunk stops at the end of one.
        const int32_t overhang = (sequence.table->filled() + allowance) % kernels::kBlockTokens;
        deal_rows(*bundle, member, allowance >= kShortestTurn ? allowance - overhang : allowance, batch);
        return;
      }
      deal_rows(*bundle, member, pending, batch);
      allowance -= pending;
    }
  }
}

void Batcher::deal_rows(Bundle& bundle, int32_t member, int32_t row_count, kernels::Batch& batch) {
  Sequence& sequence = bundle.sequences[member];
  BlockTable& table = *sequence.table;
  const int32_t start = table.filled();
  const int32_t first_block = table.list_in(batch, start + row_count);
  pieces_.push_back(
      {&bundle, member, {.row_count = row_count, .first_position = start, .first_block = first_block}});
  table.fill(sequence.tokens, row_count);
  rows_left_ -= row_count;
}

void Batcher::lay_out(kernels::Batch& batch) {
  // The backend reads a source's keys and values once for each run of rows that attend to it.
  if (!pieces_.empty() && pieces_.front().bundle->request->source_table) {
    std::ranges::stable_sort(pieces_, {}, [](const Piece& piece) { return piece.bundle->request->arrival; });
  }
  readers_.clear();
  const Request* previous = nullptr;
  for (Piece& piece : pieces_) {
    kernels::SequenceRows& rows = piece.rows;
    rows.first_row = static_cast<int32_t>(batch.tokens.size());
    batch.sequences.push_back(rows);
    const auto tokens = piece.bundle->sequences[piece.member].tokens.begin() + rows.first_position;
    batch.tokens.insert(batch.tokens.end(), tokens, tokens + rows.row_count);
    add_readers(piece, batch);

    const Request& request = *piece.bundle->request;
    if (!request.source_table) continue;
    if (std::exchange(previous, &request) != &request) {
      batch.sources.push_back({.first_row = rows.first_row,
                               .length = request.source_length(),
                               .first_block = request.source_table->list_in(batch, request.source_length())});
    }
    batch.sources.back().row_count += rows.row_count;
  }
}

void Batcher::add_readers(const Piece& piece, kernels::Batch& batch) {
  Bundle& bundle = *piece.bundle;
  const Request& request = *bundle.request;
  const int32_t start = piece.rows.first_position;
  const int32_t end = start + piece.rows.row_count;
  const auto read = [&](int32_t position, Reader::Purpose purpose) {
    readers_.push_back(
        {&bundle, piece.member, purpose, position, static_cast<int32_t>(batch.output_rows.size())});
    batch.output_rows.push_back(piece.rows.first_row + position - start);
  };
  if (request.is_scoring_prompt()) {
    const int32_t last = std::min(end, request.prompt_length() - 1);
    for (int32_t position = std::max(start, request.scored_rows); position < last; ++position) {
      read(position, Reader::Purpose::kPromptLogprob);
    }
  }
  if (end < bundle.length()) return;
  read(end - 1, Reader::Purpose::kNextToken);
  if (request.prompt_runner == &bundle) fork_followers(bundle);
}

// Each follower draws its first token from the runner's last row.
void Batcher::fork_followers(Bundle& runner) {
  Request& request = *runner.request;
  request.prompt_runner = nullptr;
  request.cached_tokens_fixed = true;
  Reader reader = readers_.back();
  for (Bundle& follower : request.bundles) {
    if (follower.state != Bundle::State::kRunning || follower.has_table()) continue;
    follower.first().table = runner.first().table;
    reader.bundle = &follower;
    readers_.push_back(reader);
  }
}

}  // namespace shardwise::worker
