#include "launch/system/standard_output.h"

#include <cstdio>

#include "launch/system/file_descriptor.h"

namespace shardwise::launch {

void write_output(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  if (errno == EPIPE) throw OutputClosed();
  throw_errno("cannot write to stdout");
}

}  // namespace shardwise::launch
