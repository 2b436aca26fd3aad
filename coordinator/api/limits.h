// What the coordinator accepts. Each limit has a flag, which its error names.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace shardwise::coordinator {

struct Limits {
  uint64_t request_bytes = 16 << 20;
  uint64_t request_depth = 64;
  uint64_t id_bytes = 4096;
  uint64_t samples = 1024;
  uint64_t beams = 128;
  uint64_t output_tokens = 4 << 20;
  uint64_t top_logprobs = 256;
  uint64_t stop_strings = 1024;
  uint64_t stop_string_bytes = 1024;
  uint64_t bad_word_ids = 65536;
  uint64_t accepted_requests = 16384;
  uint64_t accepted_bytes = 1 << 30;
  uint64_t unread_client_bytes = 64 << 20;
  uint64_t unread_bytes = 512 << 20;
  uint64_t stall_seconds = 120;
  uint64_t dead_seconds = 10;
  uint64_t drain_seconds = 30;
};

enum class LimitUnit : uint8_t { kCount, kBytes, kSeconds };

// The one table from which the command line and the error messages take a limit's flag.
struct LimitFlag {
  std::string_view flag;  // "--max-request-size"
  std::string_view description;
  LimitUnit unit;
  uint64_t Limits::*field;
};

std::span<const LimitFlag> limit_flags();

// For error messages: "the limit of 1024 (--max-samples)".
std::string describe_limit(const Limits& limits, uint64_t Limits::*field);

}  // namespace shardwise::coordinator
