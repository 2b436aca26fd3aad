#include "launch/commands/commands.h"
#include "launch/commands/connection.h"
#include "launch/commands/status_text.h"
#include "launch/system/standard_output.h"

namespace shardwise::launch {

void run_status(const Settings& settings) {
  const nlohmann::json status = Connection(settings).status();
  write_output(settings.json ? status.dump() + "\n" : describe_cluster(status));
}

}  // namespace shardwise::launch
