#include "launch/hub/hub_model.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>

#include "launch/hub/listings.h"

namespace shardwise::launch {
namespace {

constexpr const char* kConfig = "config.json";
constexpr const char* kWeights = "model.safetensors";
constexpr const char* kWeightIndex = "model.safetensors.index.json";
constexpr std::array kTextFiles = {"generation_config.json",  "tokenizer.json",
                                   "tokenizer_config.json",   "added_tokens.json",
                                   "special_tokens_map.json", "chat_template.jinja"};

}  // namespace

HubModel::HubModel(HubSettings settings, std::string name, std::string revision, ModelUse use)
    : settings_(std::move(settings)),
      name_(std::move(name)),
      revision_(std::move(revision)),
      cache_(settings_.cache, name_),
      downloader_(settings_, name_),
      trusts_cache_(use != ModelUse::kDownload || settings_.offline) {
  if (const auto cached = cache_.commit_of(revision_); cached && trusts_cache_) {
    commit_ = *cached;
    is_usable_offline_ = has(kConfig) && (use == ModelUse::kText || has_weights());
  }
  if (is_usable_offline_) return;
  if (settings_.offline) {
    throw std::runtime_error(fmt::format(
        "model '{}' is not a folder, the cache {} lacks all or part of its revision '{}', and offline mode "
        "(HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE) is on; run `shardwise download {}` while online",
        name_, settings_.cache.string(), revision_, name_));
  }
  pin_latest_commit();
}

bool HubModel::has_weights() const {
  if (has(kWeights)) return true;
  return has(kWeightIndex) && std::ranges::all_of(read_shard_names(folder() / kWeightIndex),
                                                  [&](const std::string& shard) { return has(shard); });
}

void HubModel::fetch_text_files() {
  if (settings_.offline) return;
  for (const char* file : kTextFiles) {
    try {
      fetch(file, is_usable_offline_ ? 1 : Downloader::kAttempts);
    } catch (const std::runtime_error& error) {
      if (!is_usable_offline_) throw;
      spdlog::warn("using the cached {} without {}: {}", name_, file, error.what());
      return;
    }
  }
}

void HubModel::fetch_weights() {
  if (is_usable_offline_ && has_weights()) return;
  if (!fetch(kWeights)) {
    if (!fetch(kWeightIndex)) {
      throw std::runtime_error(
          fmt::format("{} has neither {} nor {}; other weight formats are not supported yet", name_, kWeights,
                      kWeightIndex));
    }
    for (const std::string& shard : read_shard_names(folder() / kWeightIndex)) {
      if (!fetch(shard)) {
        throw std::runtime_error(fmt::format("{} lacks {}, which its {} names", name_, shard, kWeightIndex));
      }
    }
  }
  cache_.record_commit(revision_, commit_);
}

void HubModel::pin_latest_commit() {
  std::optional<RemoteFile> config;
  try {
    config = downloader_.describe(revision_, kConfig);
  } catch (const TransientError& error) {
    throw std::runtime_error(fmt::format("cannot get '{}' from the hub: {}", name_, error.what()));
  }
  if (!config) {
    throw std::runtime_error(
        fmt::format("model '{}' not found: it is not a folder, and the hub has no {} for its revision '{}'",
                    name_, kConfig, revision_));
  }
  commit_ = config->commit;
  downloader_.download(*config);
  // An older snapshot stays in use until this one has its weights.
  if (!cache_.commit_of(revision_)) cache_.record_commit(revision_, commit_);
}

bool HubModel::has(const std::string& file) const { return is_regular_file(folder() / file); }

bool HubModel::fetch(const std::string& file, int attempts) {
  if (trusts_cache_ && has(file)) return true;
  if (trusts_cache_ && cache_.is_known_absent(commit_, file)) return false;
  const std::optional<RemoteFile> remote = downloader_.describe(commit_, file, attempts);
  if (remote) {
    downloader_.download(*remote);
  } else {
    cache_.record_absent(commit_, file);
  }
  return remote.has_value();
}

}  // namespace shardwise::launch
