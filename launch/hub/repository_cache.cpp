#include "launch/hub/repository_cache.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>

#include <fstream>
#include <functional>
#include <random>

#include "launch/hub/listings.h"
#include "launch/hub/names.h"

namespace shardwise::launch {
namespace {

namespace fs = std::filesystem;

// Readers see the old entry or the whole new one.
void replace_entry(const fs::path& path, const std::function<void(const fs::path&)>& create) {
  fs::create_directories(path.parent_path());
  const fs::path temporary = fmt::format("{}.{:08x}.incomplete", path.string(), std::random_device()());
  try {
    create(temporary);
    fs::rename(temporary, path);
  } catch (...) {
    unlink(temporary.c_str());
    throw;
  }
}

}  // namespace

RepositoryCache::RepositoryCache(const fs::path& root, const std::string& repository) {
  std::string name = "models--" + repository;
  if (const size_t slash = name.find('/'); slash != std::string::npos) name.replace(slash, 1, "--");
  folder_ = root / name;
  locks_ = root / ".locks" / name;
}

std::optional<std::string> RepositoryCache::commit_of(const std::string& revision) const {
  std::string commit = revision;
  if (!is_sha1(commit)) std::ifstream(folder_ / "refs" / revision) >> commit;
  if (!is_sha1(commit)) return std::nullopt;
  return commit;
}

void RepositoryCache::record_commit(const std::string& revision, const std::string& commit) const {
  if (commit_of(revision) == commit) return;
  replace_entry(folder_ / "refs" / revision, [&](const fs::path& path) {
    if (!(std::ofstream(path) << commit << std::flush)) throw_errno("cannot write " + path.string());
  });
}

fs::path RepositoryCache::snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }

bool RepositoryCache::is_known_absent(const std::string& commit, const std::string& file) const {
  return fs::exists(absence_marker(commit, file)) ||
         tree_listing_lacks(folder_ / "trees" / (commit + ".json"), file);
}

// The marker only saves a request, so a read-only cache is no error.
void RepositoryCache::record_absent(const std::string& commit, const std::string& file) const {
  const fs::path marker = absence_marker(commit, file);
  std::error_code ignored;
  fs::create_directories(marker.parent_path(), ignored);
  std::ofstream(marker).close();
}

fs::path RepositoryCache::blob(const std::string& etag) const { return folder_ / "blobs" / etag; }

FileDescriptor RepositoryCache::lock_blob(const std::string& etag, const std::string& file) const {
  fs::create_directories(locks_);
  const fs::path path = locks_ / (etag + ".lock");
  FileDescriptor lock(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0664));
  if (!lock.is_open()) throw_errno("cannot create " + path.string());
  // Any other error means a file system without locks, where PartialBlob is still safe.
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    spdlog::warn("waiting for another process that is downloading {}", file);
    while (flock(lock.get(), LOCK_EX) != 0 && errno == EINTR) continue;
  }
  return lock;
}

void RepositoryCache::link(const std::string& commit, const std::string& file,
                           const std::string& etag) const {
  const fs::path entry = snapshot(commit) / file;
  replace_entry(entry, [&](const fs::path& path) {
    fs::create_symlink(blob(etag).lexically_relative(entry.parent_path()), path);
  });
  unlink(absence_marker(commit, file).c_str());
}

fs::path RepositoryCache::absence_marker(const std::string& commit, const std::string& file) const {
  return folder_ / ".no_exist" / commit / file;
}

}  // namespace shardwise::launch
