// Reads the tokenizers library's file format.
#pragma once

#include <filesystem>

#include "coordinator/text/definition.h"

namespace shardwise::text {

// Also reads the added tokens of the files beside it. Throws std::runtime_error, naming the file and the
// cause.
Definition read_tokenizer_json(const std::filesystem::path& file);

}  // namespace shardwise::text
