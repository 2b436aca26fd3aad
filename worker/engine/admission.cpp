#include "worker/engine/admission.h"

#include <algorithm>
#include <utility>

#include "worker/engine/capacity.h"

namespace shardwise::worker {
namespace {

// Admission leaves room for every running sequence to generate this many tokens more.
constexpr int32_t kLookaheadTokens = 64;

// The blocks that every sequence of the request can have in common.
int32_t prompt_blocks(const Request& request) { return request.prompt_length() / kernels::kBlockTokens; }

// The blocks that a bundle will allocate within the lookahead. The last token is never run.
int64_t claim_of(const Bundle& bundle) {
  const Request& request = *bundle.request;
  const int32_t ahead = std::clamp(request.final_length - 1 - bundle.length(), 0, kLookaheadTokens);
  int64_t claim = int64_t{request.width} * (blocks_for(bundle.length() + ahead) - prompt_blocks(request));
  for (const Sequence& sequence : bundle.sequences) {
    if (sequence.table) claim -= sequence.table->size() - prompt_blocks(request);
  }
  return claim + (request.source_table ? 0 : blocks_for(request.source_length()));
}

// The most that it would hold if it ran alone.
int64_t blocks_of(const Bundle& bundle) {
  const Request& request = *bundle.request;
  const int64_t own_blocks = blocks_for(bundle.length()) - prompt_blocks(request);
  return blocks_for(request.source_length()) + prompt_blocks(request) + request.width * own_blocks;
}

Usage with(const Usage& usage, const Bundle& bundle) {
  return {.seats = usage.seats + bundle.request->width, .blocks = usage.blocks + blocks_of(bundle)};
}

Usage without(const Usage& usage, const Bundle& bundle) {
  return {.seats = usage.seats - bundle.request->width, .blocks = usage.blocks - blocks_of(bundle)};
}

bool would_follow(const Bundle& bundle) {
  return bundle.request->prompt_runner != nullptr && (bundle.sequences.empty() || bundle.generated() == 0);
}

}  // namespace

Admission::Admission(const EngineLimits& limits, BlockPool& pool, Roster& roster,
                     std::vector<kernels::BlockCopy>& copies)
    : block_count_(limits.block_count),
      step_rows_(limits.step_rows),
      seat_count_(seat_count(limits)),
      pool_(pool),
      roster_(roster),
      copies_(copies) {}

void Admission::prepare_step() {
  grow();
  tally();
  // Nobody passes the client whose turn it is, or a stream of small requests could starve a large one.
  for (Client* client = next_client(); client != nullptr; client = next_client()) {
    if (!admit_next(*client)) break;
  }
}

void Admission::grow() {
  growing_.clear();  // A copy, because preemption changes the roster.
  for (const Client* client : roster_.active()) {
    growing_.insert(growing_.end(), client->running.begin(), client->running.end());
  }
  for (Bundle* bundle : growing_) {
    bundle->share_replayed_blocks();
    for (Sequence& sequence : bundle->sequences) {
      while (sequence.table && sequence.table->blocks_needed(sequence.length()) > pool_.available()) {
        tally();
        preempt(victim_of_growth());
      }
      if (sequence.table) sequence.table->reserve(sequence.length(), copies_);
    }
  }
}

// The client with the least share. One that has a step's worth of input admitted has no use for more yet.
Client* Admission::next_client() const {
  if (Client* client = roster_.first_in_line()) return client;
  Client* lightest = nullptr;
  for (Client* client : roster_.active()) {
    if (client->waiting.empty()) continue;
    if (client->prompt_rows + client->source_rows >= step_rows_ && !would_follow(client->next_waiting()))
      continue;
    if (lightest == nullptr || share_of(client->usage) < share_of(lightest->usage)) lightest = client;
  }
  return lightest;
}

bool Admission::admit_next(Client& client) {
  Bundle& bundle = client.next_waiting();
  Request& request = *bundle.request;
  bundle.start();
  Sequence& first = bundle.first();
  if (!would_follow(bundle)) {
    // A decoder's keys and values depend on its source, which the prefix cache knows nothing of.
    first.table.emplace(pool_, /*uses_cache=*/request.job.source.empty());
    bundle.skip_cached_rows(first);
  }

  while (roster_.taken_seats() + request.width > seat_count_ ||
         claimed_blocks_ + claim_of(bundle) > pool_.available()) {
    Bundle* victim = victim_of_admission(share_of(with(client.usage, bundle)));
    if (victim == nullptr) {
      first.table.reset();
      return false;
    }
    preempt(*victim);
    tally();
  }

  const bool brings_source = !request.job.source.empty() && !request.source_table;
  if (brings_source) {
    request.source_table.emplace(pool_, /*uses_cache=*/false).reserve(request.source_length(), copies_);
  }
  if (first.table) {
    first.table->reserve(first.length(), copies_);
    request.count_cached_tokens(first.table->filled());
    if (bundle.generated() == 0) request.prompt_runner = &bundle;
  }
  roster_.admit(bundle);
  tally(client, bundle, brings_source);
  return true;
}

// The youngest bundle of the heaviest client that has several and more than an equal share, or else the
// youngest of all. Neither is ever the oldest, unless it runs alone, and then it has room.
Bundle& Admission::victim_of_growth() const {
  double heaviest_share = 1.0 / static_cast<double>(roster_.active().size());
  Bundle* of_heaviest = nullptr;
  Bundle* youngest = roster_.active().front()->running.back();
  for (const Client* client : roster_.active()) {
    Bundle* last = client->running.back();
    if (last->admission > youngest->admission) youngest = last;
    if (client->running.size() > 1 && share_of(client->usage) > heaviest_share) {
      heaviest_share = share_of(client->usage);
      of_heaviest = last;
    }
  }
  return of_heaviest != nullptr ? *of_heaviest : *youngest;
}

// A client yields if it still keeps as much as the newcomer gets, so the two cannot trade places. A bundle
// that alone takes most of the cache also yields to a much smaller one, but only once.
Bundle* Admission::victim_of_admission(double newcomer_share) const {
  Bundle* victim = nullptr;
  double heaviest_share = 0;
  for (const Client* client : roster_.active()) {
    Bundle* last = client->running.back();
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

void Admission::preempt(Bundle& bundle) {
  if (bundle.has_table()) {
    ++preemptions_;
    bundle.was_preempted = true;
    bundle.request->cached_tokens_fixed = true;
  }
  release(bundle);
  roster_.send_back(bundle);
  // The encoder runs before the copies, so one into a freed block could overwrite a newcomer's source.
  std::erase_if(copies_, [this](const kernels::BlockCopy& copy) { return !pool_.is_held(copy.destination); });
}

void Admission::finish(Bundle& bundle) {
  release(bundle);
  roster_.finish(bundle);
}

void Admission::remove(Request& request) {
  // Last first, so that followers go before the bundle that they follow.
  std::for_each(request.bundles.rbegin(), request.bundles.rend(), [this](Bundle& bundle) {
    if (bundle.state == Bundle::State::kRunning) finish(bundle);
  });
  roster_.remove(request);
}

// Call it just before the bundle stops running.
void Admission::release(Bundle& bundle) {
  if (!bundle.has_table()) return;
  Request& request = *bundle.request;
  if (request.prompt_runner == &bundle) {
    request.prompt_runner = nullptr;
    for (Bundle& other : request.bundles) {
      if (other.state == Bundle::State::kRunning && !other.has_table()) roster_.send_back(other);
    }
  }
  bundle.drop_tables();
  if (request.running_count == 1) request.source_table.reset();
}

void Admission::tally() {
  claimed_blocks_ = 0;
  for (Client* client : roster_.active()) {
    client->clear_tally();
    const Request* previous = nullptr;
    for (const Bundle* bundle : client->running) {
      tally(*client, *bundle, /*counts_source=*/std::exchange(previous, bundle->request) != bundle->request);
    }
  }
}

void Admission::tally(Client& client, const Bundle& bundle, bool counts_source) {
  client.usage = with(client.usage, bundle);
  for (const Sequence& sequence : bundle.sequences) {
    if (sequence.pending_rows() > 1) client.prompt_rows += sequence.pending_rows();
  }
  if (counts_source && bundle.request->awaits_encoder())
    client.source_rows += bundle.request->source_length();
  claimed_blocks_ += claim_of(bundle);
}

// The larger of its part of the seats and its part of the blocks.
double Admission::share_of(const Usage& usage) const {
  return std::max(static_cast<double>(usage.seats) / seat_count_,
                  static_cast<double>(usage.blocks) / block_count_);
}

}  // namespace shardwise::worker
