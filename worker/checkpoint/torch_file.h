// What torch.save writes: a pickle that describes tensors as views of storages, and the storages' bytes.
// Since torch 1.6 they are the entries of a zip archive; before, they followed one another.
#pragma once

#include <string_view>

#include "worker/checkpoint/tensor.h"

namespace shardwise::worker {

// The tensors point into `file`. Throws, naming `file_name` and the cause. Runs nothing that the file names.
Tensors read_torch_file(std::string_view file, const std::string& file_name);

}  // namespace shardwise::worker
