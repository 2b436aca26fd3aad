// `generate --input`: a file of requests in, and their replies out in the same order.
#pragma once

#include "launch/cli/settings.h"

namespace shardwise::launch {

// Throws if the run stops early, or at its end if any line has failed.
void run_batch(const Settings& settings);

}  // namespace shardwise::launch
