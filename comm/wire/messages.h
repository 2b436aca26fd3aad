// Messages between the coordinator (a ROUTER) and the leader of each replica (a DEALER), one per frame.
#pragma once

#include <chrono>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "comm/wire/job.h"

namespace shardwise::wire {

// Leads every frame. Raise it whenever a field of a message changes.
inline constexpr uint16_t kProtocolVersion = 2;

inline constexpr std::chrono::seconds kHeartbeatInterval{1};

struct RankReport {
  std::string host;
  int32_t pid = 0;
  std::string device;   // "cpu"
  std::string kernels;  // The instruction set in use.
  int32_t threads = 0;
  uint64_t weight_bytes = 0;
  uint64_t kv_bytes = 0;
};

struct ReplicaLoad {
  int32_t running = 0;  // Jobs that hold blocks.
  int32_t waiting = 0;
  int32_t blocks = 0;
  int32_t blocks_in_use = 0;  // Not counting those that only the prefix cache keeps.
  uint64_t steps = 0;
  uint64_t preemptions = 0;
};

enum class ReplicaState : uint8_t { kLoading, kReady, kFailed };

// The leader's greeting and its heartbeat. It says everything each time, so either side may start first.
struct ReplicaReport {
  uint64_t instance = 0;           // Random, and new for each mpirun job.
  uint64_t model_fingerprint = 0;  // Of config.json, to tell a replica of another model.
  ReplicaState state = ReplicaState::kLoading;
  std::string failure;           // Why, if the state is kFailed.
  std::string precision;         // "f32", "f16" or "bf16"
  int32_t longest_sequence = 0;  // Prompt plus output; the smaller of the context and the KV cache.
  int32_t block_tokens = 0;      // In each of the load's blocks.
  std::vector<RankReport> ranks;
  ReplicaLoad load;
};

struct JobUpdates {
  std::vector<JobUpdate> updates;
};

using LeaderMessage = std::variant<ReplicaReport, JobUpdates>;

// The answer to each ReplicaReport. A leader that sees a new instance drops the jobs of the old one.
struct CoordinatorHeartbeat {
  uint64_t instance = 0;
};

struct SubmitJobs {
  std::vector<Job> jobs;
};

struct CancelJobs {
  std::vector<JobId> ids;
};

// Ends one output of a job, because its text has reached a stop string. It is reported with kStop.
struct StopOutput {
  JobId id = 0;
  int32_t index = 0;
};

// Tells every rank to exit: with status 0, or with status 1 after logging a non-empty `refusal`.
struct Shutdown {
  std::string refusal;
};

using CoordinatorMessage = std::variant<CoordinatorHeartbeat, SubmitJobs, CancelJobs, StopOutput, Shutdown>;

std::string encode(const LeaderMessage& message);
std::string encode(const CoordinatorMessage& message);

// The peer is another release of Shardwise, so none of its frames will ever decode.
class VersionMismatch : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// These throw VersionMismatch, or std::runtime_error on a malformed frame, and never allocate more than the
// frame's size justifies.
LeaderMessage decode_leader_message(std::string_view frame);
CoordinatorMessage decode_coordinator_message(std::string_view frame);

}  // namespace shardwise::wire
