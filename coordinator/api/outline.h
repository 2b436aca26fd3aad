// What can be learnt of a message in one quick pass, without building its JSON.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "coordinator/api/limits.h"

namespace shardwise::coordinator {

using RequestName = std::optional<std::string>;  // The `id` that the client chose.

enum class MessageType : uint8_t { kGenerate, kTokenize, kCancel, kStatus, kUnknown };

// With it, a message that is too large, too deep or malformed still gets an error under its own id, and a
// request can be cancelled before it has been parsed.
struct Outline {
  RequestName name;
  bool name_is_too_long = false;  // Then `name` is empty.
  MessageType type = MessageType::kGenerate;
  uint64_t bytes = 0;
  uint64_t depth = 0;
};

// Takes any bytes.
Outline outline_of(std::string_view message, const Limits& limits);

// Throws RequestError if the message is past a limit of size or depth.
void check_limits(const Outline& outline, const Limits& limits);

}  // namespace shardwise::coordinator
