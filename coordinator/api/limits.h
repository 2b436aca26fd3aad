// What the coordinator accepts. Each limit has a flag, which its error names.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace shardwise::coordinator {

struct Limits {
  uint64_t request_bytes = 16 << 20;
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

}  // namespace shardwise::coordinator
