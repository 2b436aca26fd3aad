// The answer of a command, which is all that goes to stdout.
#pragma once

#include <exception>
#include <string_view>

namespace shardwise::launch {

// Nobody reads stdout any more.
struct OutputClosed : std::exception {};

// Unbuffered. Throws OutputClosed, or std::system_error for any other failure.
void write_output(std::string_view text);

}  // namespace shardwise::launch
