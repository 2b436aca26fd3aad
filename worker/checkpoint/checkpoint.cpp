#include "worker/checkpoint/checkpoint.h"

#include <fmt/format.h>

#include "worker/checkpoint/json_object.h"
#include "worker/checkpoint/safetensors.h"

namespace shardwise::worker {

Checkpoint::Checkpoint(const std::filesystem::path& folder) : folder_(folder) {
  if (exists(folder / "model.safetensors")) {
    tensors_ = open("model.safetensors");
  } else if (const auto index = folder / "model.safetensors.index.json"; exists(index)) {
    open_shards(index);
  } else {
    const bool pickled =
        exists(folder / "pytorch_model.bin") || exists(folder / "pytorch_model.bin.index.json");
    throw std::runtime_error(fmt::format("{} has no model.safetensors or model.safetensors.index.json{}",
                                         folder.string(),
                                         pickled ? "; pytorch_model.bin is not supported" : ""));
  }
}

Tensors Checkpoint::open(const std::string& file_name) {
  const std::filesystem::path path = folder_ / file_name;
  return read_safetensors(files_.emplace_back(path).bytes(), path.string());
}

// Each tensor comes from the file that the index names: stale shards may hold others of the same name.
void Checkpoint::open_shards(const std::filesystem::path& index_path) {
  const JsonObject weight_map =
      JsonObject(MappedFile(index_path).bytes(), index_path.string()).object("weight_map");
  std::map<std::string, Tensors> shards;
  for (const std::string& name : weight_map.keys()) {
    const std::string file_name = weight_map.text(name);
    if (file_name.find('/') != std::string::npos)
      weight_map.reject(name, "must name a file in the same folder");
    if (!shards.contains(file_name)) shards[file_name] = open(file_name);
    // An index may list a tied weight under a name that no shard holds; then this inserts nothing.
    tensors_.insert(shards[file_name].extract(name));
  }
}

const Tensor* Checkpoint::find(std::string_view name) const {
  const auto found = tensors_.find(name);
  return found == tensors_.end() ? nullptr : &found->second;
}

void Checkpoint::release_pages() const {
  for (const MappedFile& file : files_) file.release_pages();
}

}  // namespace shardwise::worker
