// Turns the MODEL of a command line into a folder.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "worker/model/inspect.h"

namespace shardwise::launch {

struct ModelReference {
  std::string name;  // A folder, or a name on the hub.
  std::string revision = "main";
};

enum class ModelUse : uint8_t {
  kText,      // Needs no weights.
  kRun,       // Asks the hub only for what the cache cannot answer.
  kDownload,  // Asks the hub about every file.
};

class HubModel;

// The weights come in a second step, so that whatever can be refused is refused before they are downloaded.
class ModelFiles {
 public:
  // Gets every file but the weights. Throws if the model is missing, or is not one that we can run.
  ModelFiles(const ModelReference& model, ModelUse use);
  ~ModelFiles();

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] const worker::ModelSummary& summary() const { return summary_; }

  [[nodiscard]] bool needs_download() const;
  void fetch_weights();

 private:
  std::unique_ptr<HubModel> hub_model_;  // Null for a folder.
  std::filesystem::path folder_;
  worker::ModelSummary summary_;
};

}  // namespace shardwise::launch
