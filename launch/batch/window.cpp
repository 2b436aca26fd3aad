#include "launch/batch/window.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace shardwise::launch {
namespace {

using nlohmann::json;

constexpr std::chrono::milliseconds kOverloadPause{100};
constexpr double kGrowthPerReply = 0.125;

}  // namespace

Window::Window(const Tally& tally, const WindowLimits& limits)
    : limits_(limits), allowed_in_flight_(static_cast<double>(limits.requests)), tally_(tally) {}

bool Window::has_room() const {
  return cluster_failure_.empty() && in_flight_ + unsent_.size() < limits_.requests && bytes_ < limits_.bytes;
}

void Window::add(Entry entry) {
  const uint64_t id = first_ + slots_.size();
  Slot& slot = slots_.emplace_back(Slot{std::move(entry.origin), std::move(entry.request)});
  bytes_ += slot.bytes();
  if (entry.refusal.empty()) {
    unsent_.insert(unsent_.end(), id);
  } else {
    answer(slot, {{"type", "error"}, {"code", "invalid_request"}, {"message", entry.refusal}});
  }
}

void Window::send(Clock::time_point now, const std::function<void(const std::string&)>& transmit) {
  if (!cluster_failure_.empty() || now < paused_until_) return;
  while (!unsent_.empty() && in_flight_ < static_cast<size_t>(allowed_in_flight_)) {
    transmit(slots_[unsent_.extract(unsent_.begin()).value() - first_].text);
    ++in_flight_;
  }
}

void Window::receive(json reply, Clock::time_point now) {
  const uint64_t id = reply.contains("id") ? std::stoull(reply["id"].get<std::string>()) : UINT64_MAX;
  if (id - first_ >= slots_.size()) {
    throw std::runtime_error(reply.value("message", "the coordinator answered a request that was not sent"));
  }
  --in_flight_;
  const std::string code = reply.value("code", "");
  if (code == "overloaded") {
    unsent_.insert(id);
    allowed_in_flight_ = std::clamp(static_cast<double>(in_flight_), 1.0, allowed_in_flight_);
    // With nothing of ours in flight, no reply will say when the others have made room.
    if (in_flight_ == 0) paused_until_ = now + kOverloadPause;
  } else if (code == "unavailable") {
    if (cluster_failure_.empty()) cluster_failure_ = reply.at("message");
  } else {
    allowed_in_flight_ =
        std::min(allowed_in_flight_ + kGrowthPerReply, static_cast<double>(limits_.requests));
    answer(slots_[id - first_], std::move(reply));
  }
}

void Window::answer(Slot& slot, json reply) {
  ++tally_.lines;
  if (reply.at("type") == "error") {
    tally_.add_failure(slot.origin.line);
  } else {
    tally_.tokens += reply.at("usage").at("completion_tokens").get<uint64_t>();
  }
  bytes_ -= slot.bytes();
  slot.text = output_line(std::exchange(slot.origin, {}), std::move(reply));
  slot.text.shrink_to_fit();
  slot.is_answered = true;
  bytes_ += slot.bytes();
}

std::string Window::take_ordered() {
  std::string lines;
  for (; !slots_.empty() && slots_.front().is_answered; slots_.pop_front(), ++first_) {
    lines += slots_.front().text;
    bytes_ -= slots_.front().bytes();
  }
  return lines;
}

}  // namespace shardwise::launch
