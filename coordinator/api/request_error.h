// Why a request ended without an answer.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace shardwise::coordinator {

enum class ErrorCode : uint8_t {
  kInvalidRequest,
  kOverloaded,
  kUnavailable,
  kCancelled,
  kTimeout,
  kInternal
};

class RequestError : public std::runtime_error {
 public:
  RequestError(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  [[nodiscard]] ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw RequestError(ErrorCode::kInvalidRequest, fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace shardwise::coordinator
