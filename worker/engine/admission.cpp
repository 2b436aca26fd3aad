#include "worker/engine/admission.h"

#include <algorithm>

namespace shardwise::worker {
namespace {

// Admission leaves room for every running sequence to generate this many tokens more.
constexpr int32_t kLookaheadTokens = 64;
// Decode rows never take this part of a step, so that a newcomer's prompt always moves.
constexpr int32_t kPromptPartOfStep = 8;

// The blocks that a sequence will allocate within the lookahead. The last token is never run.
int32_t claim_of(const Sequence& sequence) {
  const Request& request = *sequence.request;
  const int32_t ahead = std::clamp(request.final_length - 1 - sequence.length(), 0, kLookaheadTokens);
  const int32_t held = sequence.table ? sequence.table->size() : sequence.length() / kernels::kBlockTokens;
  return blocks_for(sequence.length() + ahead) - held;
}

Usage with(const Usage& usage, const Sequence& sequence) {
  return {.seats = usage.seats + 1, .blocks = usage.blocks + blocks_for(sequence.length())};
}

Usage without(const Usage& usage, const Sequence& sequence) {
  return {.seats = usage.seats - 1, .blocks = usage.blocks - blocks_for(sequence.length())};
}

bool would_follow(const Sequence& sequence) {
  return sequence.request->prompt_runner != nullptr && sequence.generated() <= 0;
}

}  // namespace

Admission::Admission(int32_t block_count, int32_t step_rows, BlockPool& pool, Roster& roster)
    : block_count_(block_count),
      step_rows_(step_rows),
      seat_count_(step_rows - step_rows / kPromptPartOfStep),
      pool_(pool),
      roster_(roster) {}

void Admission::prepare_step(std::vector<kernels::BlockCopy>& copies) {
  grow(copies);
  tally();
  // Nobody passes the client whose turn it is, or a stream of small requests could starve a large one.
  for (Client* client = next_client(); client != nullptr; client = next_client()) {
    if (!admit_next(*client, copies)) break;
  }
}

void Admission::grow(std::vector<kernels::BlockCopy>& copies) {
  growing_.clear();  // A copy, because preemption changes the roster.
  for (const Client* client : roster_.active()) {
    growing_.insert(growing_.end(), client->running.begin(), client->running.end());
  }
  for (Sequence* sequence : growing_) {
    while (sequence->table && sequence->table->blocks_needed(sequence->length()) > pool_.available()) {
      tally();
      preempt(victim_of_growth());
    }
    if (sequence->table) sequence->table->reserve(sequence->length(), copies);
  }
}

// The client with the least share. One that has a step's worth of prompts admitted has no use for more yet.
Client* Admission::next_client() const {
  if (Client* client = roster_.first_in_line()) return client;
  Client* lightest = nullptr;
  for (Client* client : roster_.active()) {
    if (client->waiting.empty()) continue;
    if (client->prompt_rows >= step_rows_ && !would_follow(client->next_waiting())) continue;
    if (lightest == nullptr || share_of(client->usage) < share_of(lightest->usage)) lightest = client;
  }
  return lightest;
}

bool Admission::admit_next(Client& client, std::vector<kernels::BlockCopy>& copies) {
  Sequence& sequence = client.next_waiting();
  Request& request = *sequence.request;
  sequence.start();
  if (!would_follow(sequence)) {
    sequence.table.emplace(pool_);
    sequence.skip_cached_rows();
  }

  while (roster_.running_sequences() == seat_count_ ||
         claimed_blocks_ + claim_of(sequence) > pool_.available()) {
    Sequence* victim = victim_of_admission(share_of(with(client.usage, sequence)));
    if (victim == nullptr) {
      sequence.table.reset();
      return false;
    }
    preempt(*victim);
    tally();
  }

  if (sequence.table) {
    sequence.table->reserve(sequence.length(), copies);
    request.count_cached_tokens(sequence.table->filled());
    if (sequence.generated() == 0) request.prompt_runner = &sequence;
  }
  roster_.admit(sequence);
  tally(client, sequence);
  return true;
}

// The youngest sequence of the heaviest client that has several and more than an equal share, or else the
// youngest of all. Neither is ever the oldest, unless it runs alone, and then it has room.
Sequence& Admission::victim_of_growth() const {
  double heaviest_share = 1.0 / static_cast<double>(roster_.active().size());
  Sequence* of_heaviest = nullptr;
  Sequence* youngest = roster_.active().front()->running.back();
  for (const Client* client : roster_.active()) {
    Sequence* last = client->running.back();
    if (last->admission > youngest->admission) youngest = last;
    if (client->running.size() > 1 && share_of(client->usage) > heaviest_share) {
      heaviest_share = share_of(client->usage);
      of_heaviest = last;
    }
  }
  return of_heaviest != nullptr ? *of_heaviest : *youngest;
}

// A client yields if it still keeps as much as the newcomer gets, so the two cannot trade places. A sequence
// that alone takes most of the cache also yields to a much smaller one, but only once.
Sequence* Admission::victim_of_admission(double newcomer_share) const {
  Sequence* victim = nullptr;
  double heaviest_share = 0;
  for (const Client* client : roster_.active()) {
    Sequence* last = client->running.back();
    const double share = share_of(client->usage);
    const bool keeps_enough = share_of(without(client->usage, *last)) >= newcomer_share;
    const bool yields_once = !last->was_preempted && share > 0.5 && share > 2 * newcomer_share;
    if ((keeps_enough || yields_once) && share > heaviest_share) {
      heaviest_share = share;
      victim = last;
    }
  }
  return victim;
}

void Admission::preempt(Sequence& sequence) {
  if (sequence.table) {
    ++preemptions_;
    sequence.was_preempted = true;
    sequence.request->cached_tokens_fixed = true;
  }
  release(sequence);
  roster_.send_back(sequence);
}

void Admission::finish(Sequence& sequence) {
  release(sequence);
  roster_.finish(sequence);
}

void Admission::remove(Request& request) {
  // Last first, so that followers go before the sequence that they follow.
  std::for_each(request.sequences.rbegin(), request.sequences.rend(), [this](Sequence& sequence) {
    if (sequence.state == Sequence::State::kRunning) finish(sequence);
  });
  roster_.remove(request);
}

void Admission::release(Sequence& sequence) {
  if (!sequence.table) return;
  Request& request = *sequence.request;
  if (request.prompt_runner == &sequence) {
    request.prompt_runner = nullptr;
    for (Sequence& other : request.sequences) {
      if (other.state == Sequence::State::kRunning && !other.table) roster_.send_back(other);
    }
  }
  sequence.table.reset();
}

void Admission::tally() {
  claimed_blocks_ = 0;
  for (Client* client : roster_.active()) {
    client->usage = {};
    client->prompt_rows = 0;
    for (const Sequence* sequence : client->running) tally(*client, *sequence);
  }
}

void Admission::tally(Client& client, const Sequence& sequence) {
  client.usage = with(client.usage, sequence);
  if (sequence.pending_rows() > 1) client.prompt_rows += sequence.pending_rows();
  claimed_blocks_ += claim_of(sequence);
}

// The larger of its part of the seats and its part of the blocks.
double Admission::share_of(const Usage& usage) const {
  return std::max(static_cast<double>(usage.seats) / seat_count_,
                  static_cast<double>(usage.blocks) / block_count_);
}

}  // namespace shardwise::worker
