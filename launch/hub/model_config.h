// For commands that need neither weights nor a tokenizer.
#pragma once

#include <filesystem>

#include "launch/hub/model_files.h"

namespace shardwise::launch {

// The config.json of a folder or of a name on the hub, which is all that is fetched. A file stands for
// itself.
std::filesystem::path find_config(const ModelReference& model);

}  // namespace shardwise::launch
