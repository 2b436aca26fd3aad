// Brings files from the hub into the cache, through failures that pass.
#pragma once

#include <optional>
#include <string>

#include "launch/hub/hub_settings.h"
#include "launch/hub/remote_repository.h"
#include "launch/hub/repository_cache.h"

namespace shardwise::launch {

class Downloader {
 public:
  static constexpr int kAttempts = 5;

  Downloader(const HubSettings& settings, const std::string& repository);

  // Nothing if the repository lacks the file.
  std::optional<RemoteFile> describe(const std::string& revision, const std::string& file,
                                     int attempts = kAttempts);

  // Puts the file in its commit's snapshot, unless it is there.
  void download(const RemoteFile& file);

 private:
  void download_blob(const RemoteFile& file);

  RemoteRepository remote_;
  RepositoryCache cache_;
  bool show_progress_;
};

}  // namespace shardwise::launch
