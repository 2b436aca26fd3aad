// The weight files of a model folder, as one set of named tensors.
#pragma once

#include <filesystem>
#include <vector>

#include "worker/checkpoint/mapped_file.h"
#include "worker/checkpoint/tensor.h"

namespace shardwise::worker {

class Checkpoint {
 public:
  // Checks every header and reads no weights. Throws, naming the file and the cause.
  explicit Checkpoint(const std::filesystem::path& folder);

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  // Null if there is no such tensor.
  [[nodiscard]] const Tensor* find(std::string_view name) const;
  void release_pages() const;

 private:
  using Reader = Tensors (*)(std::string_view file, const std::string& file_name);

  Tensors open(const std::string& file_name, Reader reader);
  void open_shards(const std::filesystem::path& index_path, Reader reader);

  std::filesystem::path folder_;
  std::vector<MappedFile> files_;
  Tensors tensors_;
};

}  // namespace shardwise::worker
