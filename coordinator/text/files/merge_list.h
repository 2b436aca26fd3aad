// BPE's merges as text: two tokens and a space between them.
#pragma once

#include <filesystem>
#include <string_view>

#include "coordinator/text/vocabulary.h"

namespace shardwise::text {

// Appends the two tokens to `halves`, or nothing for the "#version" line. False if `line` is neither.
[[nodiscard]] bool append_merge(std::string_view line, StringList& halves);

// Reads a merges.txt. Throws std::runtime_error.
StringList read_merge_list(const std::filesystem::path& file);

}  // namespace shardwise::text
