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

// What running sequences take up. A seat is the right to a row in every step.
struct Usage {
  int64_t seats = 0;
  int64_t blocks = 0;
};

struct Client {
  [[nodiscard]] Sequence& next_waiting() const { return waiting.begin()->second->next_waiting(); }

  std::map<uint64_t, Request*> waiting;  // By arrival, the requests that have a waiting sequence.
  std::vector<Sequence*> running;        // In order of admission.
  std::optional<std::list<Client*>::iterator> place_in_line;

  // These are worked out afresh for each step.
  Usage usage;
  int64_t prompt_rows = 0;  // Admitted and not yet run.
  uint64_t last_prompt_turn = 0;
};

class Roster {
 public:
  void add(Request& request);
  // None of its sequences may be running.
  void remove(Request& request);

  // The three changes of a sequence's state.
  void admit(Sequence& sequence);
  void send_back(Sequence& sequence);
  void finish(Sequence& sequence);

  // The clients that have a running sequence.
  [[nodiscard]] const std::vector<Client*>& active() const { return active_; }
  // Of the clients that have none, the one whose turn it is, or null.
  [[nodiscard]] Client* first_in_line() const { return line_.empty() ? nullptr : line_.front(); }
  [[nodiscard]] int32_t running_sequences() const { return running_sequences_; }
  [[nodiscard]] int32_t running_requests() const { return running_requests_; }

 private:
  Client& client_of(const Request& request) { return clients_[request.job.client]; }
  void stop_waiting(Sequence& sequence);
  void stop_running(Sequence& sequence);
  void update_line(const Request& request, bool goes_first);

  std::unordered_map<uint64_t, Client> clients_;
  std::vector<Client*> active_;
  std::list<Client*> line_;
  int32_t running_sequences_ = 0;
  int32_t running_requests_ = 0;
  uint64_t clock_ = 0;
};

}  // namespace shardwise::worker
