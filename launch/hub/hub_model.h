// One commit of a model on the hub, and which of its files we need.
#pragma once

#include <filesystem>
#include <string>

#include "launch/hub/downloader.h"
#include "launch/hub/hub_settings.h"
#include "launch/hub/model_files.h"
#include "launch/hub/repository_cache.h"

namespace shardwise::launch {

class HubModel {
 public:
  // Pins the commit, and fetches config.json.
  HubModel(HubSettings settings, std::string name, std::string revision, ModelUse use);

  [[nodiscard]] std::filesystem::path folder() const { return cache_.snapshot(commit_); }
  [[nodiscard]] bool has_weights() const;

  // The tokenizer's files and the generation defaults, where the model has them.
  void fetch_text_files();
  void fetch_weights();

 private:
  void pin_latest_commit();
  void fetch_tokenizer_parts(int attempts);
  [[nodiscard]] bool has(const std::string& file) const;
  // Whether the model has the file.
  bool fetch(const std::string& file, int attempts = Downloader::kAttempts);

  HubSettings settings_;
  std::string name_;
  std::string revision_;
  RepositoryCache cache_;
  Downloader downloader_;
  std::string commit_;
  bool trusts_cache_;
  bool is_usable_offline_ = false;
};

}  // namespace shardwise::launch
