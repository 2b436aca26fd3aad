#include "coordinator/server/parser_pool.h"

#include <utility>

namespace shardwise::coordinator {
namespace {

constexpr int kThreads = 2;  // The compute threads need the cores.

}  // namespace

ParserPool::ParserPool(const RequestParser& parser, const wire::Wakeup& wakeup)
    : parser_(parser), wakeup_(wakeup) {
  for (int thread = 0; thread < kThreads; ++thread) {
    threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }
}

void ParserPool::submit(ConnectionId client, wire::JobId id, wire::Frame message) {
  const std::lock_guard lock(mutex_);
  const auto [queue, is_new] = queues_.try_emplace(client);
  queue->second.emplace(id, std::move(message));
  if (is_new) {
    turns_.push_back(client);
    turn_is_waiting_.notify_one();
  }
}

void ParserPool::discard(ConnectionId client, wire::JobId id) {
  const std::lock_guard lock(mutex_);
  if (const auto queue = queues_.find(client); queue != queues_.end()) queue->second.erase(id);
}

std::vector<ParserPool::Result> ParserPool::take_results() {
  const std::lock_guard lock(mutex_);
  return std::exchange(results_, {});
}

void ParserPool::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (turn_is_waiting_.wait(lock, stop, [&] { return !turns_.empty(); }) && !stop.stop_requested()) {
    const ConnectionId client = turns_.front();
    turns_.pop_front();
    auto& queue = queues_.at(client);
    if (!queue.empty()) {
      const auto message = queue.extract(queue.begin());
      lock.unlock();
      ParsedRequest request = parser_.parse(message.mapped().bytes());
      lock.lock();
      results_.push_back({message.key(), std::move(request)});
      wakeup_.notify();
    }
    if (queue.empty()) {
      queues_.erase(client);
    } else {
      turns_.push_back(client);
    }
  }
}

}  // namespace shardwise::coordinator
