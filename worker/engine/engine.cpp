#include "worker/engine/engine.h"

#include <algorithm>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include "worker/engine/admission.h"
#include "worker/engine/batcher.h"
#include "worker/engine/capacity.h"
#include "worker/engine/decoder.h"
#include "worker/engine/job_check.h"
#include "worker/engine/source_batcher.h"

namespace shardwise::worker {
namespace {

// Takes a step of the search, once every beam has had its row.
void advance_beams(Request& request) {
  Bundle& beams = request.bundles.front();
  BeamSearch& search = *request.search;
  if (request.failure || search.rows_read() < std::ssize(beams.sequences)) return;
  switch (search.advance(beams.sequences)) {
    case BeamSearch::Progress::kGoesOn:
      return beams.branch(search.extensions());
    case BeamSearch::Progress::kNoToken:
      return request.fail_with_no_token(beams.generated());
    case BeamSearch::Progress::kOverflow:
      return request.fail_with_overflow();
    case BeamSearch::Progress::kFinished:
      beams.finish_reason = wire::FinishReason::kStop;
  }
}

}  // namespace

struct Engine::State {
  State(const EngineLimits& engine_limits, Executor& executor)
      : limits(engine_limits),
        pool(limits.block_count, limits.retained_blocks),
        admission(limits, pool, roster, plan.batch.block_copies),
        source_batcher(limits.step_rows),
        batcher(limits.step_rows),
        decoder(limits.vocabulary_size, executor) {}

  Request* find(wire::JobId id);
  void commit(const std::vector<Reader>& readers);
  void report_progress(Request& request);
  void remove(Request& request);

  EngineLimits limits;
  BlockPool pool;  // Outlives the requests, whose tables release blocks to it.
  std::unordered_map<wire::JobId, Request> requests;
  Roster roster;
  StepPlan plan;
  Admission admission;
  SourceBatcher source_batcher;
  Batcher batcher;
  Decoder decoder;
  uint64_t steps = 0;

  std::vector<Request*> stepped;  // Scratch.
  std::vector<wire::JobUpdate> last_updates;
  std::vector<wire::JobId> with_news;  // Partial-output jobs; some may have ended since.
  bool has_first_token = false;
};

Request* Engine::State::find(wire::JobId id) {
  const auto found = requests.find(id);
  return found == requests.end() ? nullptr : &found->second;
}

void Engine::State::commit(const std::vector<Reader>& readers) {
  stepped.clear();
  for (const Reader& reader : readers) {
    Bundle& bundle = *reader.bundle;
    Request& request = reader.request();
    if (stepped.empty() || stepped.back() != &request) stepped.push_back(&request);
    if (reader.purpose != Reader::Purpose::kNextToken || bundle.state != Bundle::State::kRunning) continue;
    if (request.has_beams()) advance_beams(request);
    if (bundle.finish_reason != wire::FinishReason::kNone) admission.finish(bundle);
    if (!std::exchange(request.has_first_token, true) && request.reports_progress()) has_first_token = true;
  }
  // Reporting may destroy a request, so it comes last, and once for each.
  std::sort(stepped.begin(), stepped.end(),
            [](const Request* left, const Request* right) { return left->arrival < right->arrival; });
  stepped.erase(std::unique(stepped.begin(), stepped.end()), stepped.end());
  for (Request* request : stepped) report_progress(*request);
}

void Engine::State::report_progress(Request& request) {
  if (request.failure || request.waiting_count + request.running_count == 0) {
    last_updates.push_back(request.take_update());
    remove(request);
  } else if (request.reports_progress() && !std::exchange(request.has_news, true)) {
    with_news.push_back(request.job.id);
  }
}

void Engine::State::remove(Request& request) {
  admission.remove(request);
  requests.erase(wire::JobId{request.job.id});
  if (requests.empty() && pool.in_use() != 0)
    throw std::logic_error("the engine is idle and holds KV blocks");
}

Engine::Engine(const EngineLimits& limits, Executor& executor) {
  if (std::min({limits.vocabulary_size, limits.context_length, limits.block_count, limits.step_rows}) < 1) {
    throw std::invalid_argument("the engine needs at least one token, position, KV block and row");
  }
  state_ = std::make_unique<State>(limits, executor);
}

Engine::~Engine() = default;

// NOLINTNEXTLINE(performance-unnecessary-value-param): the check misses the move through try_emplace.
void Engine::submit(wire::Job job) {
  const wire::JobId id = job.id;
  cancel(id);
  if (std::optional<std::string> fault = find_fault(job, state_->limits)) {
    state_->last_updates.push_back(
        {.id = id, .failure = wire::JobFailure{.invalid_request = true, .message = std::move(*fault)}});
    return;
  }
  const auto added = state_->requests.try_emplace(id, std::move(job), state_->limits);
  state_->roster.add(added.first->second);
}

void Engine::cancel(wire::JobId id) {
  if (Request* request = state_->find(id)) state_->remove(*request);
}

void Engine::stop_output(wire::JobId id, int32_t index) {
  Request* request = state_->find(id);
  if (request == nullptr || request->has_beams() || index < 0 || index >= request->job.output_count) return;
  Bundle& sample = request->bundle(index);
  if (sample.state == Bundle::State::kFinished) return;
  sample.finish_reason = wire::FinishReason::kStop;
  state_->admission.finish(sample);
  state_->report_progress(*request);
}

bool Engine::idle() const { return state_->requests.empty(); }

void Engine::step() {
  if (idle()) return;
  State& state = *state_;
  state.admission.prepare_step();
  state.source_batcher.deal(state.roster.active(), state.plan);
  const std::vector<Reader>& readers = state.batcher.deal(state.roster.active(), state.plan.batch);
  if (state.plan.batch.tokens.empty()) throw std::logic_error("the engine has jobs and found no row to run");
  state.decoder.run(state.plan, readers);
  state.commit(readers);
  ++state.steps;
}

bool Engine::has_urgent_update() const { return state_->has_first_token || !state_->last_updates.empty(); }

std::vector<wire::JobUpdate> Engine::take_updates() {
  std::vector<wire::JobUpdate> updates = std::exchange(state_->last_updates, {});
  updates.reserve(updates.size() + state_->with_news.size());
  for (const wire::JobId id : state_->with_news) {
    Request* request = state_->find(id);
    if (request != nullptr && request->has_news) updates.push_back(request->take_update());
  }
  state_->with_news.clear();
  state_->has_first_token = false;
  return updates;
}

wire::ReplicaLoad Engine::load() const {
  const int32_t running = state_->roster.running_requests();
  return {.running = running,
          .waiting = static_cast<int32_t>(state_->requests.size()) - running,
          .blocks = state_->limits.block_count,
          .blocks_in_use = state_->pool.in_use(),
          .steps = state_->steps,
          .preemptions = state_->admission.preemptions()};
}

int32_t Engine::longest_sequence() const { return longest_sequence_of({}, state_->limits); }

}  // namespace shardwise::worker
