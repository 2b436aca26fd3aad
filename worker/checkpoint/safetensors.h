// The safetensors format: the length of a JSON header, the header, then the tensors end to end.
#pragma once

#include <string_view>

#include "worker/checkpoint/tensor.h"

namespace shardwise::worker {

// The tensors point into `file`. Throws, naming `file_name` and the cause, unless the whole file is sound.
Tensors read_safetensors(std::string_view file, const std::string& file_name);

}  // namespace shardwise::worker
