#include "launch/hub/model_config.h"

#include "launch/hub/hub_model.h"
#include "launch/hub/names.h"

namespace shardwise::launch {

namespace fs = std::filesystem;

fs::path find_config(const ModelReference& model) {
  std::error_code ignored;
  if (fs::is_regular_file(model.name, ignored)) return fs::absolute(model.name);
  const bool is_on_hub =
      !fs::exists(model.name, ignored) && is_repository_name(model.name) && is_contained_path(model.revision);
  // ModelFiles finds a folder, and explains a name that is neither.
  const fs::path folder =
      is_on_hub
          ? HubModel(HubSettings::from_environment(), model.name, model.revision, ModelUse::kText).folder()
          : ModelFiles(model, ModelUse::kText).folder();
  return folder / "config.json";
}

}  // namespace shardwise::launch
