#include "worker/checkpoint/checkpoint.h"

#include "worker/checkpoint/json_object.h"
#include "worker/checkpoint/safetensors.h"
#include "worker/checkpoint/torch_file.h"

namespace shardwise::worker {

Checkpoint::Checkpoint(const std::filesystem::path& folder) : folder_(folder) {
  using Format = std::pair<std::string, Reader>;
  for (const auto& [file_name, reader] :
       {Format{"model.safetensors", read_safetensors}, Format{"pytorch_model.bin", read_torch_file}}) {
    if (exists(folder / file_name)) {
      tensors_ = open(file_name, reader);
      return;
    }
    if (const auto index = folder / (file_name + ".index.json"); exists(index)) {
      open_shards(index, reader);
      return;
    }
  }
  throw std::runtime_error(folder.string() +
                           " has no model.safetensors or pytorch_model.bin, nor the .index.json of either");
}

Tensors Checkpoint::open(const std::string& file_name, Reader reader) {
  const std::filesystem::path path = folder_ / file_name;
  return reader(files_.emplace_back(path).bytes(), path.string());
}

// Each tensor comes from the file that the index names: stale shards may hold others of the same name.
void Checkpoint::open_shards(const std::filesystem::path& index_path, Reader reader) {
  const JsonObject weight_map =
      JsonObject(MappedFile(index_path).bytes(), index_path.string()).object("weight_map");
  std::map<std::string, Tensors> shards;
  for (const std::string& name : weight_map.keys()) {
    const std::string file_name = weight_map.text(name);
    if (file_name.find('/') != std::string::npos)
      weight_map.reject(name, "must name a file in the same folder");
    if (!shards.contains(file_name)) shards[file_name] = open(file_name, reader);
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
