// The environment variables that huggingface_hub reads, with the same meanings.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>

namespace shardwise::launch {

struct HubSettings {
  std::filesystem::path cache;
  std::string endpoint;  // Without a final slash.
  std::string token;
  std::string certificates;  // A file of trusted roots, or empty for the system's.
  bool offline = false;
  bool show_progress = true;
  std::chrono::seconds metadata_timeout{10};
  std::chrono::seconds download_timeout{10};  // Without a byte received.

  static HubSettings from_environment();
};

}  // namespace shardwise::launch
