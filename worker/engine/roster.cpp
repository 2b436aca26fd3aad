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

void Roster::admit(Bundle& bundle) {
  Request& request = *bundle.request;
  Client& client = client_of(request);
  stop_waiting(bundle);
  bundle.state = Bundle::State::kRunning;
  bundle.admission = ++clock_;
  if (client.running.empty()) active_.push_back(&client);
  client.running.push_back(&bundle);
  taken_seats_ += request.width;
  if (request.running_count++ == 0) ++running_requests_;
  update_line(request, /*goes_first=*/false);
}

void Roster::send_back(Bundle& bundle) {
  Request& request = *bundle.request;
  stop_running(bundle);
  bundle.state = Bundle::State::kWaiting;
  ++request.waiting_count;
  client_of(request).waiting.emplace(request.arrival, &request);
  update_line(request, /*goes_first=*/true);
}

void Roster::finish(Bundle& bundle) {
  if (bundle.state == Bundle::State::kRunning) {
    stop_running(bundle);
  } else {
    stop_waiting(bundle);
  }
  bundle.finish();
  update_line(*bundle.request, /*goes_first=*/false);
}

void Roster::stop_waiting(Bundle& bundle) {
  Request& request = *bundle.request;
  if (--request.waiting_count == 0) client_of(request).waiting.erase(request.arrival);
}

void Roster::stop_running(Bundle& bundle) {
  Client& client = client_of(*bundle.request);
  std::erase(client.running, &bundle);
  if (client.running.empty()) std::erase(active_, &client);
  taken_seats_ -= bundle.request->width;
  if (--bundle.request->running_count == 0) --running_requests_;
}

// A client is in line while it has requests and none of them runs, and is forgotten when it has none.
void Roster::update_line(const Request& request, bool goes_first) {
  Client& client = client_of(request);
  const bool belongs = client.running.empty() && !client.waiting.empty();
  if (belongs && !client.place_in_line) {
    client.place_in_line = line_.insert(goes_first ? line_.begin() : line_.end(), &client);
    client.clear_tally();
  } else if (!belongs && client.place_in_line) {
    line_.erase(*client.place_in_line);
    client.place_in_line.reset();
  }
  if (client.running.empty() && client.waiting.empty()) clients_.erase(request.job.client);
}

}  // namespace shardwise::worker
