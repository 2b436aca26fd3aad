#include "coordinator/server/dispatcher.h"

#include <utility>

#include "coordinator/api/field_checks.h"
#include "coordinator/api/replies.h"

namespace shardwise::coordinator {
namespace {

// A message up to this size takes about a millisecond, and is not worth waking another thread for.
constexpr size_t kInlineParseBytes = 8 << 10;

}  // namespace

Dispatcher::Dispatcher(const CoordinatorOptions& options, Outbox& outbox, ReplicaPool& replicas,
                       const wire::Wakeup& wakeup)
    : options_(options),
      outbox_(outbox),
      replicas_(replicas),
      parser_(options.model, options.limits, options.load_tokenizer),
      parser_pool_(parser_, wakeup),
      book_(options.limits, replicas.instance()) {}

void Dispatcher::handle(Incoming incoming) {
  const Outline outline = outline_of(incoming.body.bytes(), options_.limits);
  ReplyTarget target{std::move(incoming.sender), outline.name};
  try {
    if (incoming.has_extra_frames) refuse("a message is one frame of JSON, but this one has more");
    check_limits(outline, options_.limits);
    if (outline.type != MessageType::kCancel && outline.type != MessageType::kStatus) {
      return accept(target, std::move(incoming));
    }
    check_control_message(incoming.body.bytes());
    outline.type == MessageType::kCancel ? cancel(target) : report_status(target);
  } catch (const RequestError& error) {
    // Under its id, the refusal of a cancel would pass for the end of the request.
    if (outline.type == MessageType::kCancel) target.name.reset();
    outbox_.send_final(target, error_reply(target.name, error));
  }
}

void Dispatcher::cancel(const ReplyTarget& target) {
  if (!target.name) refuse("a cancel message needs the id of a request");
  if (OpenRequest* request = book_.find(target.address.connection, *target.name)) {
    fail(*request, {ErrorCode::kCancelled, "the client cancelled the request"});
  }
}

void Dispatcher::report_status(const ReplyTarget& target) {
  ClusterStatus status = replicas_.status(draining_);
  status.waiting = book_.size();
  for (const ReplicaStatus& replica : status.replicas) status.waiting -= replica.running;
  outbox_.send_final(target, status_reply(target.name, status));
}

void Dispatcher::accept(const ReplyTarget& target, Incoming incoming) {
  if (draining_) throw RequestError(ErrorCode::kUnavailable, "the server is shutting down");
  const std::string_view message = incoming.body.bytes();
  OpenRequest& request = book_.open(target, message.size());
  request.can_stream = !incoming.from_req_socket;
  // A small request does not overtake its own client's large ones.
  if (message.size() <= kInlineParseBytes && book_.unparsed_count(request.client()) == 1) {
    finish_parsing(request, parser_.parse(message));
  } else {
    parser_pool_.submit(request.client(), request.id, std::move(incoming.body));
  }
}

void Dispatcher::collect_parsed() {
  for (ParserPool::Result& result : parser_pool_.take_results()) {
    if (OpenRequest* request = book_.find(result.id)) finish_parsing(*request, std::move(result.request));
  }
}

void Dispatcher::finish_parsing(OpenRequest& request, ParsedRequest parsed) {
  if (const auto* error = std::get_if<RequestError>(&parsed)) return fail(request, *error);
  if (const auto* prompt = std::get_if<TokenizedPrompt>(&parsed)) {
    return end(request, tokens_reply(request.target.name, prompt->tokens));
  }
  auto& generate = std::get<GenerateRequest>(parsed);
  try {
    if (generate.stream && !request.can_stream)
      refuse("a REQ socket takes one reply, so stream needs a DEALER socket");
    book_.set_parsed(request, std::move(generate));
  } catch (const RequestError& error) {
    return fail(request, error);
  }
  start(request);
}

// Leaves the request waiting if no replica is ready.
void Dispatcher::start(OpenRequest& request) {
  GenerateRequest& parsed = *request.parsed;
  const std::optional<Placement> placement = replicas_.place(parsed.job, parsed.least_room);
  if (!placement) return;
  try {
    const Lengths lengths =
        resolve_lengths(parsed.length_rules, parsed.job, placement->room, options_.limits);
    truncate_input(parsed.length_rules, lengths.input, input_of(parsed.job));
    parsed.job.decoding.max_new_tokens = lengths.max_new_tokens;
    parsed.job.decoding.min_new_tokens = lengths.min_new_tokens;
  } catch (const RequestError& error) {
    return fail(request, error);
  }
  request.replica = placement->replica;
  request.answer.emplace(parsed, parser_.tokenizer());
  replicas_.submit(placement->replica, parsed.job);
}

void Dispatcher::replica_ready() {
  for (const wire::JobId id : book_.ids()) {
    OpenRequest& request = *book_.find(id);
    if (request.parsed && !request.replica) start(request);
  }
  if (options_.on_replica_ready) options_.on_replica_ready();
}

void Dispatcher::replica_failed(ReplicaId replica, const std::string& reason) {
  const RequestError error(ErrorCode::kUnavailable, "the replica failed: " + reason);
  for (const wire::JobId id : book_.ids()) {
    OpenRequest& request = *book_.find(id);
    if (request.replica == replica) fail(request, error);
  }
  if (options_.on_replica_failed) options_.on_replica_failed(reason);
}

void Dispatcher::job_updated(ReplicaId replica, const wire::JobUpdate& update) {
  OpenRequest* request = book_.find(update.id);
  if (request == nullptr || request->replica != replica) return;
  const RequestName& name = request->target.name;
  try {
    if (apply(*request, update)) end(*request, done_reply(name, *request->answer), update.finished);
  } catch (const RequestError& error) {
    end(*request, error_reply(name, error), update.finished || update.failure);
  }
}

bool Dispatcher::apply(OpenRequest& request, const wire::JobUpdate& update) {
  Answer& answer = *request.answer;
  answer.add_prompt_results(update);
  bool hit_stop_string = false;
  for (const wire::OutputUpdate& output_update : update.outputs) {
    const OutputGain gain = answer.add(output_update);
    const Output& output = answer.outputs()[gain.index];
    if (request.parsed->stream &&
        (output.tokens.size() > gain.first_token || output.text.size() > gain.first_byte)) {
      outbox_.send_delta(request.target, delta_reply(request.target.name, answer, gain));
    }
    if (gain.hit_stop_string && !answer.all_outputs_finished())
      replicas_.stop_output(*request.replica, {request.id, gain.index});
    hit_stop_string = hit_stop_string || gain.hit_stop_string;
  }
  // After the last output's stop string there is nothing to wait for.
  if (answer.all_outputs_finished() && (update.finished || hit_stop_string)) return true;
  if (update.failure) {
    throw RequestError(update.failure->invalid_request ? ErrorCode::kInvalidRequest : ErrorCode::kInternal,
                       update.failure->message);
  }
  if (update.finished)
    throw RequestError(ErrorCode::kInternal, "the replica ended the request before its outputs");
  return false;
}

void Dispatcher::expire(Clock::time_point now) {
  while (OpenRequest* request = book_.find_expired(now)) {
    fail(*request, {ErrorCode::kTimeout, fmt::format("the request ran past its timeout of {} s{}",
                                                     request->parsed->timeout->count(),
                                                     request->replica ? "" : " with no replica ready")});
  }
}

void Dispatcher::end_requests_of(ConnectionId client, const RequestError& error) {
  for (const wire::JobId id : book_.ids_of(client)) fail(*book_.find(id), error);
}

void Dispatcher::end_all(const RequestError& error) {
  for (const wire::JobId id : book_.ids()) fail(*book_.find(id), error);
}

void Dispatcher::fail(OpenRequest& request, const RequestError& error) {
  end(request, error_reply(request.target.name, error));
}

void Dispatcher::end(OpenRequest& request, std::string reply, bool job_has_ended) {
  if (!request.parsed) {
    parser_pool_.discard(request.client(), request.id);
  } else if (request.replica && job_has_ended) {
    replicas_.release(*request.replica, request.parsed->job);
  } else if (request.replica) {
    replicas_.cancel(*request.replica, request.parsed->job);
  }
  outbox_.send_final(request.target, std::move(reply));
  book_.close(request);
}

}  // namespace shardwise::coordinator
