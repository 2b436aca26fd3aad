#include "launch/commands/commands.h"
#include "launch/hub/model_files.h"
#include "launch/system/standard_output.h"

namespace shardwise::launch {

void run_download(const Settings& settings) {
  ModelFiles files(settings.model, ModelUse::kDownload);
  files.fetch_weights();
  write_output(files.folder().string() + "\n");
}

}  // namespace shardwise::launch
