// Folders without a tokenizer.json. Their files hold little more than a vocabulary, and the rest of the
// definition is the code of a tokenizer class of transformers.
#pragma once

#include <filesystem>

#include "coordinator/text/definition.h"

namespace shardwise::text {

// Throws std::runtime_error, naming the file and the cause.
Definition read_by_tokenizer_class(const std::filesystem::path& folder);

}  // namespace shardwise::text
