// The lines of a batch that have been read and not yet written: what to send next, and what is in order.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <set>
#include <string>

#include "launch/batch/entries.h"

namespace shardwise::launch {

struct WindowLimits {
  // Several times what a replica runs at once, so that it always has more. Waiting costs a request no blocks.
  size_t requests = 2048;
  // Of requests and of finished replies. A slow line holds up the rest only once they have filled this.
  size_t bytes = 32 << 20;
};

struct Tally {
  uint64_t lines = 0;
  uint64_t tokens = 0;
  uint64_t failures = 0;
  uint64_t first_failed_line = 0;

  void add_failure(uint64_t line) {
    if (failures++ == 0 || line < first_failed_line) first_failed_line = line;
  }
};

class Window {
 public:
  using Clock = std::chrono::steady_clock;

  // `tally` is that of the lines which an earlier run has written.
  explicit Window(const Tally& tally, const WindowLimits& limits = {});

  [[nodiscard]] bool has_room() const;
  // The id that the next entry's request must have.
  [[nodiscard]] std::string next_id() const { return std::to_string(first_ + slots_.size()); }
  void add(Entry entry);

  // Passes on the requests that may go now, earliest first.
  void send(Clock::time_point now, const std::function<void(const std::string& request)>& transmit);
  // Takes a final reply. An overloaded request is sent again. One that the cluster failed is never answered,
  // and stops the sending. Throws std::runtime_error if the reply is to none of the requests.
  void receive(nlohmann::json reply, Clock::time_point now);
  // The output lines that no unanswered line precedes.
  std::string take_ordered();

  [[nodiscard]] bool empty() const { return slots_.empty(); }
  [[nodiscard]] size_t in_flight() const { return in_flight_; }
  // Empty unless the cluster has failed a request.
  [[nodiscard]] const std::string& cluster_failure() const { return cluster_failure_; }
  [[nodiscard]] const Tally& tally() const { return tally_; }

 private:
  struct Slot {
    Origin origin;
    std::string text;  // The request, and then the output line.
    bool is_answered = false;

    [[nodiscard]] size_t bytes() const { return sizeof(Slot) + text.capacity(); }
  };

  void answer(Slot& slot, nlohmann::json reply);

  WindowLimits limits_;
  std::deque<Slot> slots_;
  uint64_t first_ = 0;  // The id of the first slot.
  std::set<uint64_t> unsent_;
  size_t in_flight_ = 0;
  size_t bytes_ = 0;
  double allowed_in_flight_;  // Falls to what a busy coordinator takes, and creeps back.
  Clock::time_point paused_until_;
  std::string cluster_failure_;
  Tally tally_;
};

}  // namespace shardwise::launch
