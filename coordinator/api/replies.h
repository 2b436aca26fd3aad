// The JSON of every reply. It is valid whatever bytes and numbers go into it.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "comm/wire/messages.h"
#include "coordinator/api/answer.h"
#include "coordinator/api/outline.h"
#include "coordinator/api/request_error.h"

namespace shardwise::coordinator {

struct ReplicaStatus {
  std::string_view state;
  size_t running = 0;  // Requests sent to it that have not ended.
  int32_t restarts = 0;
  wire::ReplicaReport report;
};

struct ClusterStatus {
  bool ready = false;
  std::string model;
  int32_t longest_sequence = 0;
  size_t waiting = 0;  // Requests that no replica has yet.
  std::vector<ReplicaStatus> replicas;
};

std::string delta_reply(const RequestName& name, const Answer& answer, const OutputGain& gain);
std::string done_reply(const RequestName& name, const Answer& answer);
std::string error_reply(const RequestName& name, const RequestError& error);
std::string tokens_reply(const RequestName& name, std::span<const int32_t> tokens);
std::string status_reply(const RequestName& name, const ClusterStatus& status);

}  // namespace shardwise::coordinator
