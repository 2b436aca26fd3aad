#pragma once

#include <string>

#include "worker/checkpoint/mapped_file.h"

namespace shardwise::worker {

// The bytes of one of the files that torch_files/write.py saved.
inline std::string saved_by_torch(const std::string& name) {
  return std::string(
      MappedFile(std::filesystem::path(__FILE__).parent_path() / "torch_files" / name).bytes());
}

}  // namespace shardwise::worker
