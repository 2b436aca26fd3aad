// One model's folder in the cache that we share with huggingface_hub.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "launch/system/file_descriptor.h"

namespace shardwise::launch {

// Every name given to it has passed its check in names.h.
class RepositoryCache {
 public:
  RepositoryCache(const std::filesystem::path& root, const std::string& repository);

  [[nodiscard]] std::optional<std::string> commit_of(const std::string& revision) const;
  void record_commit(const std::string& revision, const std::string& commit) const;

  [[nodiscard]] std::filesystem::path snapshot(const std::string& commit) const;
  [[nodiscard]] bool is_known_absent(const std::string& commit, const std::string& file) const;
  void record_absent(const std::string& commit, const std::string& file) const;

  [[nodiscard]] std::filesystem::path blob(const std::string& etag) const;
  // Waits for whoever else is downloading the blob.
  [[nodiscard]] FileDescriptor lock_blob(const std::string& etag, const std::string& file) const;
  void link(const std::string& commit, const std::string& file, const std::string& etag) const;

 private:
  [[nodiscard]] std::filesystem::path absence_marker(const std::string& commit,
                                                     const std::string& file) const;

  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

}  // namespace shardwise::launch
