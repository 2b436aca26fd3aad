#include "launch/hub/downloader.h"

#include <spdlog/spdlog.h>

#include <thread>

#include "launch/hub/download_progress.h"
#include "launch/hub/partial_blob.h"

namespace shardwise::launch {
namespace {

void back_off(const TransientError& error, int failures) {
  const auto pause =
      std::max<std::chrono::milliseconds>(std::chrono::milliseconds(100 << failures), error.retry_after);
  spdlog::warn("{}; trying again in {:.1f} s", error.what(), std::chrono::duration<double>(pause).count());
  std::this_thread::sleep_for(pause);
}

bool has_size(const std::filesystem::path& path, uint64_t size) {
  std::error_code missing;
  return file_size(path, missing) == size && !missing;
}

}  // namespace

Downloader::Downloader(const HubSettings& settings, const std::string& repository)
    : remote_(settings, repository),
      cache_(settings.cache, repository),
      show_progress_(settings.show_progress) {}

std::optional<RemoteFile> Downloader::describe(const std::string& revision, const std::string& file,
                                               int attempts) {
  for (int failures = 0;;) {
    try {
      return remote_.describe(revision, file);
    } catch (const TransientError& error) {
      if (++failures == attempts) throw;
      back_off(error, failures);
    }
  }
}

void Downloader::download(const RemoteFile& file) {
  if (has_size(cache_.snapshot(file.commit) / file.name, file.size)) return;
  const FileDescriptor lock = cache_.lock_blob(file.etag, file.name);
  if (!has_size(cache_.blob(file.etag), file.size)) download_blob(file);
  cache_.link(file.commit, file.name, file.etag);
}

void Downloader::download_blob(const RemoteFile& file) {
  PartialBlob blob(cache_.blob(file.etag), file);
  uint64_t furthest = blob.size();
  for (int failures = 0;;) {
    const bool is_resumed = blob.size() > 0;
    try {
      std::optional<DownloadProgress> progress;
      if (show_progress_) progress.emplace(file.name, file.size, blob.size());
      if (blob.size() < file.size) {
        remote_.read(file, blob.size(), [&](uint64_t position, std::string_view bytes) {
          blob.write(position, bytes);
          if (progress) progress->update(blob.size());
        });
      }
      if (blob.size() < file.size) throw TransientError("the connection closed early");
      if (blob.publish()) return;
      // Only bytes from an earlier attempt give reason to expect a better result from another.
      if (is_resumed) throw TransientError("the resumed file has the wrong checksum");
      throw std::runtime_error(
          fmt::format("the download of {} is corrupt: its checksum is not {}", file.name, file.etag));
    } catch (const TransientError& error) {
      // A bad line is tried for as long as each few attempts get further.
      if (blob.size() > furthest) failures = 0;
      furthest = std::max(furthest, blob.size());
      if (++failures == kAttempts) {
        throw std::runtime_error(
            fmt::format("cannot download {}: {}. Run the command again to resume", file.name, error.what()));
      }
      back_off(error, failures);
    }
  }
}

}  // namespace shardwise::launch
