// A file being downloaded, which takes its final name only once it is whole and verified.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

#include "launch/hub/remote_repository.h"
#include "launch/system/file_descriptor.h"

struct evp_md_ctx_st;

namespace shardwise::launch {

class PartialBlob {
 public:
  // Takes up what an earlier download left. Throws if the disk has no room for the rest.
  PartialBlob(std::filesystem::path destination, RemoteFile file);

  [[nodiscard]] uint64_t size() const { return size_; }

  // `position` is size(), or 0 to start again.
  void write(uint64_t position, std::string_view bytes);

  // For a blob of full size. If the checksum is wrong, it empties the blob and returns false.
  [[nodiscard]] bool publish();

 private:
  void restart_digest();
  void take_up_earlier_bytes();
  void discard();
  [[nodiscard]] bool digest_matches();

  std::filesystem::path destination_;
  std::filesystem::path path_;
  RemoteFile file_;
  FileDescriptor descriptor_;
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> digest_;
  uint64_t size_ = 0;
};

}  // namespace shardwise::launch
