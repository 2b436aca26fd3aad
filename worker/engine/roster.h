// Who waits and who runs, by client. No operation visits the waiting requests or the clients that only wait.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "worker/engine/request.h"

namespace shardwise::worker {

// What running bundles take up. A seat is the right to a row in every step.
struct Usage {
  int64_t seats = 0;
  int64_t blocks = 0;
};

struct Client {
  void clear_tally() {
    usage = {};
    prompt_rows = source_rows = 0;
  }
  [[nodiscard]] Bundle& next_waiting() const { return waiting.begin()->second->next_waiting(); }

  std::map<uint64_t, Request*> waiting;  // By arrival, the requests that have a waiting bundle.
  std::vector<Bundle*> running;          // In order of admission.
  std::optional<std::list<Client*>::iterator> place_in_line;

  // These three are worked out afresh for each step.
  Usage usage;
  int64_t prompt_rows = 0;  // Admitted and not yet run.
  int64_t source_rows = 0;  // Admitted and not yet encoded.

  uint64_t last_prompt_turn = 0;
  uint64_t last_source_turn = 0;
};

class Roster {
 public:
  void add(Request& request);
  // None of its bundles may be running.
  void remove(Request& request);

  // The three changes of a bundle's state.
  void admit(Bundle& bundle);
  void send_back(Bundle& bundle);
  void finish(Bundle& bundle);

  // The clients that have a running bundle.
  [[nodiscard]] const std::vector<Client*>& active() const { return active_; }
  // Of the clients that have none, the one whose turn it is, or null.
  [[nodiscard]] Client* first_in_line() const { return line_.empty() ? nullptr : line_.front(); }
  [[nodiscard]] int32_t taken_seats() const { return taken_seats_; }
  [[nodiscard]] int32_t running_requests() const { return running_requests_; }

 private:
  Client& client_of(const Request& request) { return clients_[request.job.client]; }
  void stop_waiting(Bundle& bundle);
  void stop_running(Bundle& bundle);
  void update_line(const Request& request, bool goes_first);

  std::unordered_map<uint64_t, Client> clients_;
  std::vector<Client*> active_;
  std::list<Client*> line_;
  int32_t taken_seats_ = 0;
  int32_t running_requests_ = 0;
  uint64_t clock_ = 0;
};

}  // namespace shardwise::worker
