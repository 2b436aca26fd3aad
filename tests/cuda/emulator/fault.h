#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

namespace shardwise::emulator {

// Ends the process, for what a real GPU leaves undefined or the emulator does not model. Errors that CUDA
// documents are returned as its status codes instead.
template <typename... Arguments>
[[noreturn]] void fault(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  fmt::print(stderr, "CUDA emulator: {}\n", fmt::format(format, std::forward<Arguments>(arguments)...));
  std::abort();
}

}  // namespace shardwise::emulator
