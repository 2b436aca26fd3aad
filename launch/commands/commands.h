// The commands of shardwise. Each throws on failure.
#pragma once

#include "launch/cli/settings.h"

namespace shardwise::launch {

void run_generate(const Settings& settings);
void run_serve(const Settings& settings);
void run_coordinator(const Settings& settings);
void run_status(const Settings& settings);
void run_download(const Settings& settings);
void run_plan(const Settings& settings);
void run_bench(const Settings& settings);

}  // namespace shardwise::launch
