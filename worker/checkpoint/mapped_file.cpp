#include "worker/checkpoint/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace shardwise::worker {

MappedFile::MappedFile(const std::filesystem::path& path) {
  std::error_code error;
  const size_t size = std::filesystem::file_size(path, error);  // Also refuses folders and pipes.
  if (error) throw std::system_error(error, "cannot read " + path.string());
  if (size == 0) throw std::runtime_error(path.string() + " is empty");

  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  void* const address =
      descriptor < 0 ? MAP_FAILED : mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0);
  error.assign(errno, std::generic_category());
  close(descriptor);
  if (address == MAP_FAILED) throw std::system_error(error, "cannot read " + path.string());
  mapping_ = {static_cast<char*>(address), Unmap{size}};

  if (bytes().starts_with("version https://git-lfs")) {
    throw std::runtime_error(path.string() +
                             " is a Git LFS pointer, not the file itself: run `git lfs pull`");
  }
}

void MappedFile::release_pages() const { madvise(mapping_.get(), bytes().size(), MADV_DONTNEED); }

void MappedFile::Unmap::operator()(char* address) const { munmap(address, size); }

}  // namespace shardwise::worker
