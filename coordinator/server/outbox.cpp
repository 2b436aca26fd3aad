#include "coordinator/server/outbox.h"

#include <algorithm>

#include "coordinator/api/replies.h"

namespace shardwise::coordinator {

uint64_t Outbox::Reply::bytes() const {
  uint64_t total = sizeof(Reply) + text.capacity() + (target.name ? target.name->size() : 0);
  for (const std::string& frame : target.address.envelope) total += sizeof(std::string) + frame.size();
  return total;
}

void Outbox::send(const ReplyTarget& target, std::string text, bool is_final) {
  const ConnectionId connection = target.address.connection;
  if (!backlogs_.contains(connection) && router_.has_room(connection)) {
    router_.send(target.address, std::move(text));
    return;
  }
  Backlog& backlog = backlogs_[connection];
  backlog.replies.push_back({target, std::move(text), is_final});
  const uint64_t bytes = backlog.replies.back().bytes();
  backlog.bytes += bytes;
  bytes_ += bytes;
}

void Outbox::flush(Clock::time_point now) {
  for (auto& [connection, backlog] : backlogs_) {
    while (!backlog.replies.empty() && router_.has_room(connection)) {
      Reply& reply = backlog.replies.front();
      backlog.bytes -= reply.bytes();
      bytes_ -= reply.bytes();
      router_.send(reply.target.address, std::move(reply.text));
      backlog.replies.pop_front();
      backlog.last_progress = now;
    }
  }
  std::erase_if(backlogs_, [](const auto& entry) { return entry.second.replies.empty(); });
}

void Outbox::flush_all() {
  for (auto& [connection, backlog] : std::exchange(backlogs_, {})) {
    for (Reply& reply : backlog.replies) router_.send(reply.target.address, std::move(reply.text));
  }
  bytes_ = 0;
}

std::optional<SlowReader> Outbox::shed_slow_reader(Clock::time_point now) {
  if (backlogs_.empty()) return std::nullopt;
  const auto& [largest, most] =
      *std::ranges::max_element(backlogs_, {}, [](const auto& entry) { return entry.second.bytes; });
  if (most.bytes > limits_.unread_client_bytes) return shed(largest, &Limits::unread_client_bytes);
  if (bytes_ > limits_.unread_bytes) return shed(largest, &Limits::unread_bytes);
  for (const auto& [connection, backlog] : backlogs_) {
    if (now > after(backlog.last_progress, limits_.stall_seconds))
      return shed(connection, &Limits::stall_seconds);
  }
  return std::nullopt;
}

// Deltas go, and each final reply becomes a short error, so that every request still ends once. Against a
// flood of short replies that saves too little, and one error without an id stands for them all.
SlowReader Outbox::shed(ConnectionId connection, uint64_t Limits::*limit) {
  const RequestError error(ErrorCode::kOverloaded,
                           "replies were left unread past " + describe_limit(limits_, limit));
  Backlog unread = std::move(backlogs_.at(connection));
  backlogs_.erase(connection);
  bytes_ -= unread.bytes;

  const Address address = unread.replies.back().target.address;
  std::erase_if(unread.replies, [](const Reply& reply) { return !reply.is_final; });
  uint64_t kept_bytes = 0;
  for (Reply& reply : unread.replies) {
    std::string shorter = error_reply(reply.target.name, error);
    if (shorter.size() < reply.text.size()) reply.text.swap(shorter);
    kept_bytes += reply.bytes();
  }
  if (limit == &Limits::stall_seconds || kept_bytes <= unread.bytes * 3 / 4) {
    for (Reply& reply : unread.replies) send_final(reply.target, std::move(reply.text));
  } else if (unread.replies.size() > 1) {
    const std::string notice = fmt::format("{}, and {} were discarded", error.what(), unread.replies.size());
    send_final({.address = address}, error_reply(std::nullopt, {ErrorCode::kOverloaded, notice}));
  }
  return {connection, error};
}

void Outbox::forget(ConnectionId connection) {
  if (const auto backlog = backlogs_.extract(connection)) bytes_ -= backlog.mapped().bytes;
}

Clock::time_point Outbox::next_deadline() const {
  Clock::time_point deadline = Clock::time_point::max();
  for (const auto& [connection, backlog] : backlogs_) {
    deadline = std::min(deadline, after(backlog.last_progress, limits_.stall_seconds));
  }
  return deadline;
}

}  // namespace shardwise::coordinator
