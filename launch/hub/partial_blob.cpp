#include "launch/hub/partial_blob.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <vector>

#include "launch/hub/names.h"
#include "launch/system/sizes.h"

namespace shardwise::launch {

namespace fs = std::filesystem;

PartialBlob::PartialBlob(fs::path destination, RemoteFile file)
    : destination_(std::move(destination)),
      path_(destination_.string() + ".incomplete"),
      file_(std::move(file)),
      digest_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  fs::create_directories(path_.parent_path());
  descriptor_ = FileDescriptor(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!descriptor_.is_open()) throw_errno("cannot create " + path_.string());
  restart_digest();
  take_up_earlier_bytes();

  // Some network file systems report no capacity at all.
  const fs::space_info disk = fs::space(path_);
  if (disk.capacity > 0 && disk.available < file_.size - size_) {
    throw std::runtime_error(fmt::format(
        "not enough disk space for {}: it needs {} and {} has {} free; HF_HUB_CACHE moves the cache",
        file_.name, format_size(file_.size - size_), path_.parent_path().string(),
        format_size(disk.available)));
  }
}

void PartialBlob::write(uint64_t position, std::string_view bytes) {
  if (position == 0 && size_ > 0) discard();
  if (position != size_ || bytes.size() > file_.size - size_) {
    discard();
    throw std::runtime_error(fmt::format("the hub sent other bytes of {} than were asked for", file_.name));
  }
  while (!bytes.empty()) {
    // Written by position, so that two downloads which no lock keeps apart only repeat each other.
    const ssize_t written = pwrite(descriptor_.get(), bytes.data(), bytes.size(), static_cast<off_t>(size_));
    if (written < 0) throw_errno(fmt::format("cannot write {} to {}", file_.name, path_.string()));
    EVP_DigestUpdate(digest_.get(), bytes.data(), written);
    size_ += written;
    bytes.remove_prefix(written);
  }
}

bool PartialBlob::publish() {
  if (!digest_matches()) {
    discard();
    return false;
  }
  if (fsync(descriptor_.get()) != 0) throw_errno("cannot write " + path_.string());
  fs::rename(path_, destination_);
  return true;
}

// A large file's etag is its SHA-256. A small one's is git's hash, which covers a header too.
void PartialBlob::restart_digest() {
  const bool is_git_hash = is_sha1(file_.etag);
  if (EVP_DigestInit_ex(digest_.get(), is_git_hash ? EVP_sha1() : EVP_sha256(), nullptr) != 1) {
    throw std::runtime_error("OpenSSL cannot compute the checksum of " + file_.name);
  }
  if (is_git_hash) {
    const std::string header = fmt::format("blob {}", file_.size);
    EVP_DigestUpdate(digest_.get(), header.c_str(), header.size() + 1);
  }
}

void PartialBlob::take_up_earlier_bytes() {
  std::vector<char> buffer(1 << 20);
  while (const ssize_t count = read(descriptor_.get(), buffer.data(), buffer.size())) {
    if (count < 0) throw_errno("cannot read " + path_.string());
    EVP_DigestUpdate(digest_.get(), buffer.data(), count);
    size_ += count;
  }
  if (size_ > file_.size) discard();
}

void PartialBlob::discard() {
  if (ftruncate(descriptor_.get(), 0) != 0) throw_errno("cannot empty " + path_.string());
  size_ = 0;
  restart_digest();
}

bool PartialBlob::digest_matches() {
  // A mirror may have etags of its own, which leaves only the size to check.
  if (!is_sha1(file_.etag) && !is_sha256(file_.etag)) return true;
  std::vector<unsigned char> digest(file_.etag.size() / 2);
  EVP_DigestFinal_ex(digest_.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, "")) == file_.etag;
}

}  // namespace shardwise::launch
