#include "worker/engine/roster.h"

namespace shardwise::worker {

void Roster::add(Request& request) {
  request.arrival = ++clock_;
  client_of(request).waiting.emplace(request.arrival, &request);
  update_line(request, /*goes_first=*/false);
}

void Roster::remove(Request& request) {
  client_of(request).waiting.erase(request.arrival);
  update_line(request, /*goes_first=*/false);
}

void Roster::admit(Sequence& sequence) {
  Request& request = *sequence.request;
  Client& client = client_of(request);
  stop_waiting(sequence);
  sequence.state = Sequence::State::kRunning;
  sequence.admission = ++clock_;
  if (client.running.empty()) active_.push_back(&client);
  client.running.push_back(&sequence);
  ++running_sequences_;
  if (request.running_count++ == 0) ++running_requests_;
  update_line(request, /*goes_first=*/false);
}

void Roster::send_back(Sequence& sequence) {
  Request& request = *sequence.request;
  stop_running(sequence);
  sequence.state = Sequence::State::kWaiting;
  ++request.waiting_count;
  client_of(request).waiting.emplace(request.arrival, &request);
  update_line(request, /*goes_first=*/true);
}

void Roster::finish(Sequence& sequence) {
  if (sequence.state == Sequence::State::kRunning) {
    stop_running(sequence);
  } else {
    stop_waiting(sequence);
  }
  sequence.finish();
  update_line(*sequence.request, /*goes_first=*/false);
}

void Roster::stop_waiting(Sequence& sequence) {
  Request& request = *sequence.request;
  if (--request.waiting_count == 0) client_of(request).waiting.erase(request.arrival);
}

void Roster::stop_running(Sequence& sequence) {
  Client& client = client_of(*sequence.request);
  std::erase(client.running, &sequence);
  if (client.running.empty()) std::erase(active_, &client);
  --running_sequences_;
  if (--sequence.request->running_count == 0) --running_requests_;
}

// A client is in line while it has requests and none of them runs, and is forgotten when it has none.
void Roster::update_line(const Request& request, bool goes_first) {
  Client& client = client_of(request);
  const bool belongs = client.running.empty() && !client.waiting.empty();
  if (belongs && !client.place_in_line) {
    client.place_in_line = line_.insert(goes_first ? line_.begin() : line_.end(), &client);
    client.usage = {};
    client.prompt_rows = 0;
  } else if (!belongs && client.place_in_line) {
    line_.erase(*client.place_in_line);
    client.place_in_line.reset();
  }
  if (client.running.empty() && client.waiting.empty()) clients_.erase(request.job.client);
}

}  // namespace shardwise::worker
