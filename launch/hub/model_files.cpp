#include "launch/hub/model_files.h"

#include <fmt/format.h>

#include "launch/hub/hub_model.h"
#include "launch/hub/names.h"

namespace shardwise::launch {

namespace fs = std::filesystem;

ModelFiles::ModelFiles(const ModelReference& model, ModelUse use) {
  std::error_code ignored;
  if (fs::is_directory(model.name, ignored)) {
    folder_ = fs::absolute(model.name);
  } else if (fs::exists(model.name, ignored)) {
    throw std::runtime_error(
        fmt::format("'{}' is a file; a model is the folder that holds config.json", model.name));
  } else if (!is_repository_name(model.name)) {
    throw std::runtime_error(fmt::format(
        "model folder '{}' does not exist (a name on the hub looks like openai-community/gpt2)", model.name));
  } else if (!is_contained_path(model.revision)) {
    throw std::runtime_error(fmt::format("'{}' is not a valid revision", model.revision));
  } else {
    hub_model_ = std::make_unique<HubModel>(HubSettings::from_environment(), model.name, model.revision, use);
    folder_ = hub_model_->folder();
  }
  summary_ = worker::inspect_model(folder_);
  if (hub_model_) hub_model_->fetch_text_files();
}

ModelFiles::~ModelFiles() = default;

bool ModelFiles::needs_download() const { return hub_model_ && !hub_model_->has_weights(); }

void ModelFiles::fetch_weights() {
  if (hub_model_) hub_model_->fetch_weights();
}

}  // namespace shardwise::launch
