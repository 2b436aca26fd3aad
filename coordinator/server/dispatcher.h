// The life of a request, from a client's message to its one final reply.
#pragma once

#include <string>

#include "coordinator/api/outline.h"
#include "coordinator/coordinator.h"
#include "coordinator/routing/replica_pool.h"
#include "coordinator/server/outbox.h"
#include "coordinator/server/parser_pool.h"
#include "coordinator/server/request_book.h"

namespace shardwise::coordinator {

class Dispatcher final : public ReplicaObserver {
 public:
  // The arguments must outlive this object.
  Dispatcher(const CoordinatorOptions& options, Outbox& outbox, ReplicaPool& replicas,
             const wire::Wakeup& wakeup);

  void handle(Incoming incoming);
  void collect_parsed();
  void expire(Clock::time_point now);
  void end_requests_of(ConnectionId client, const RequestError& error);
  void end_all(const RequestError& error);
  // From now on, new requests are refused.
  void drain() { draining_ = true; }

  [[nodiscard]] bool idle() const { return book_.size() == 0; }
  [[nodiscard]] Clock::time_point next_deadline() const { return book_.next_deadline(); }

  void replica_ready() override;
  void replica_failed(ReplicaId replica, const std::string& reason) override;
  void job_updated(ReplicaId replica, const wire::JobUpdate& update) override;

 private:
  void cancel(const ReplyTarget& target);
  void report_status(const ReplyTarget& target);
  void accept(const ReplyTarget& target, Incoming incoming);
  void finish_parsing(OpenRequest& request, ParsedRequest parsed);
  void start(OpenRequest& request);
  // Returns whether the answer is complete.
  bool apply(OpenRequest& request, const wire::JobUpdate& update);
  void fail(OpenRequest& request, const RequestError& error);
  // `job_has_ended` says that the replica is already rid of it.
  void end(OpenRequest& request, std::string reply, bool job_has_ended = false);

  const CoordinatorOptions& options_;
  Outbox& outbox_;
  ReplicaPool& replicas_;
  RequestParser parser_;
  ParserPool parser_pool_;
  RequestBook book_;
  bool draining_ = false;
};

}  // namespace shardwise::coordinator
