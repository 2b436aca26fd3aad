#include "launch/hub/hub_model.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <span>

#include "launch/hub/listings.h"

namespace shardwise::launch {
namespace {

constexpr const char* kConfig = "config.json";
constexpr const char* kTokenizer = "tokenizer.json";
constexpr std::array kTextFiles = {"generation_config.json",  kTokenizer,
                                   "tokenizer_config.json",   "added_tokens.json",
                                   "special_tokens_map.json", "chat_template.jinja"};

// What stands in for tokenizer.json. A model that lacks a row's first file needs none of the row.
using TokenizerParts = std::array<std::string_view, 4>;
constexpr TokenizerParts kTokenizerParts[] = {{"spiece.model"},
                                              {"tokenizer.model"},
                                              {"source.spm", "target.spm", "vocab.json", "target_vocab.json"},
                                              {"merges.txt", "vocab.json"}};

// In the order in which a folder's are preferred.
constexpr std::array kWeightFiles = {"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
                                     "pytorch_model.bin.index.json"};

std::set<std::string> shards_of(const std::filesystem::path& weight_file) {
  return weight_file.extension() == ".json" ? read_shard_names(weight_file) : std::set<std::string>();
}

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
  const auto is_here = [&](const std::string& file) { return has(file); };
  const auto* file = std::ranges::find_if(kWeightFiles, is_here);
  return file != kWeightFiles.end() && std::ranges::all_of(shards_of(folder() / *file), is_here);
}

void HubModel::fetch_text_files() {
  if (settings_.offline) return;
  const int attempts = is_usable_offline_ ? 1 : Downloader::kAttempts;
  try {
    for (const char* file : kTextFiles) fetch(file, attempts);
    if (!has(kTokenizer)) fetch_tokenizer_parts(attempts);
  } catch (const std::runtime_error& error) {
    if (!is_usable_offline_) throw;
    spdlog::warn("using the cached {} as it is: {}", name_, error.what());
  }
}

void HubModel::fetch_tokenizer_parts(int attempts) {
  const auto is_cached = [&](const TokenizerParts& parts) { return has(std::string(parts.front())); };
  // transformers caches the parts of one kind, and never asks about the other kinds.
  const bool knows_kind = trusts_cache_ && std::ranges::any_of(kTokenizerParts, is_cached);
  for (const TokenizerParts& parts : kTokenizerParts) {
    if (knows_kind ? !is_cached(parts) : !fetch(std::string(parts.front()), attempts)) continue;
    for (const std::string_view file : std::span(parts).subspan(1)) {
      if (!file.empty()) fetch(std::string(file), attempts);
    }
  }
}

void HubModel::fetch_weights() {
  if (is_usable_offline_ && has_weights()) return;
  const auto* file = std::ranges::find_if(kWeightFiles, [&](const char* name) { return fetch(name); });
  if (file == kWeightFiles.end()) {
    throw std::runtime_error(
        fmt::format("{} has neither model.safetensors nor pytorch_model.bin, whole or in shards", name_));
  }
  for (const std::string& shard : shards_of(folder() / *file)) {
    if (!fetch(shard))
      throw std::runtime_error(fmt::format("{} lacks {}, which its {} names", name_, shard, *file));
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
