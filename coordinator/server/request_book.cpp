#include "coordinator/server/request_book.h"

#include <algorithm>

namespace shardwise::coordinator {
namespace {

uint64_t client_share(uint64_t limit) { return limit - limit / 2; }

}  // namespace

void RequestBook::check_alone(uint64_t bytes) const {
  if (bytes <= client_share(limits_.accepted_bytes)) return;
  refuse("the request takes {} bytes of memory, over one client's half of {}", bytes,
         describe_limit(limits_, &Limits::accepted_bytes));
}

void RequestBook::check_share(uint64_t client, uint64_t everyone, uint64_t Limits::*limit) const {
  const uint64_t allowed = limits_.*limit;
  if (client > client_share(allowed)) {
    throw RequestError(ErrorCode::kOverloaded,
                       fmt::format("this client's requests in flight would pass half of {}",
                                   describe_limit(limits_, limit)));
  }
  if (everyone > allowed) {
    throw RequestError(ErrorCode::kOverloaded,
                       fmt::format("the requests in flight would pass {}", describe_limit(limits_, limit)));
  }
}

OpenRequest& RequestBook::open(const ReplyTarget& target, uint64_t message_bytes) {
  const ConnectionId connection = target.address.connection;
  if (target.name && find(connection, *target.name) != nullptr) {
    refuse("this id is already in use by a request in flight on this connection");
  }
  const auto known = clients_.find(connection);
  const bool is_known = known != clients_.end();
  const uint64_t bytes = sizeof(OpenRequest) + message_bytes;
  check_alone(bytes);
  check_share(1 + (is_known ? known->second.ids.size() : 0), 1 + requests_.size(),
              &Limits::accepted_requests);
  check_share(bytes + (is_known ? known->second.bytes : 0), bytes + bytes_, &Limits::accepted_bytes);

  const wire::JobId id = next_id_++;
  Client& client = clients_[connection];
  client.ids.insert(client.ids.end(), id);
  if (target.name) client.ids_by_name.emplace(*target.name, id);
  ++client.unparsed_count;
  client.bytes += bytes;
  bytes_ += bytes;

  OpenRequest& request = requests_[id];
  request.id = id;
  request.target = target;
  request.arrival = Clock::now();
  request.bytes = bytes;
  return request;
}

void RequestBook::set_parsed(OpenRequest& request, GenerateRequest parsed) {
  Client& client = clients_.at(request.client());
  const uint64_t bytes = sizeof(OpenRequest) + parsed.bytes;
  check_alone(bytes);
  const uint64_t client_bytes = client.bytes - request.bytes + bytes;
  const uint64_t all_bytes = bytes_ - request.bytes + bytes;
  check_share(client_bytes, all_bytes, &Limits::accepted_bytes);
  client.bytes = client_bytes;
  bytes_ = all_bytes;
  request.bytes = bytes;
  --client.unparsed_count;

  if (parsed.timeout) {
    request.deadline = request.arrival + std::chrono::duration_cast<Clock::duration>(*parsed.timeout);
    deadlines_.emplace(request.deadline, request.id);
  }
  parsed.job.id = request.id;
  parsed.job.client = request.client();
  request.parsed = std::move(parsed);
}

void RequestBook::close(const OpenRequest& request) {
  const wire::JobId id = request.id;
  Client& client = clients_.at(request.client());
  client.ids.erase(id);
  if (request.target.name) client.ids_by_name.erase(*request.target.name);
  if (!request.parsed) --client.unparsed_count;
  client.bytes -= request.bytes;
  bytes_ -= request.bytes;
  if (client.ids.empty()) clients_.erase(request.client());
  deadlines_.erase({request.deadline, id});
  requests_.erase(id);
}

OpenRequest* RequestBook::find(wire::JobId id) {
  const auto request = requests_.find(id);
  return request == requests_.end() ? nullptr : &request->second;
}

OpenRequest* RequestBook::find(ConnectionId client, const std::string& name) {
  const auto known = clients_.find(client);
  if (known == clients_.end()) return nullptr;
  const auto id = known->second.ids_by_name.find(name);
  return id == known->second.ids_by_name.end() ? nullptr : find(id->second);
}

OpenRequest* RequestBook::find_expired(Clock::time_point now) {
  return next_deadline() <= now ? find(deadlines_.begin()->second) : nullptr;
}

std::vector<wire::JobId> RequestBook::ids() const {
  std::vector<wire::JobId> ids;
  for (const auto& [id, request] : requests_) ids.push_back(id);
  std::ranges::sort(ids);
  return ids;
}

std::vector<wire::JobId> RequestBook::ids_of(ConnectionId client) const {
  const auto known = clients_.find(client);
  if (known == clients_.end()) return {};
  return {known->second.ids.begin(), known->second.ids.end()};
}

size_t RequestBook::unparsed_count(ConnectionId client) const {
  const auto known = clients_.find(client);
  return known == clients_.end() ? 0 : known->second.unparsed_count;
}

Clock::time_point RequestBook::next_deadline() const {
  return deadlines_.empty() ? Clock::time_point::max() : deadlines_.begin()->first;
}

}  // namespace shardwise::coordinator
