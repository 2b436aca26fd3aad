#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

namespace shardwise::worker {

// A file mapped for reading, so that a rank touches only the bytes that it needs.
class MappedFile {
 public:
  // Throws, naming the file, if it cannot be read or is only a Git LFS pointer.
  explicit MappedFile(const std::filesystem::path& path);

  [[nodiscard]] std::string_view bytes() const { return {mapping_.get(), mapping_.get_deleter().size}; }

  // Takes the pages read so far out of this process's resident memory. They can still be read again.
  void release_pages() const;

 private:
  struct Unmap {
    size_t size;
    void operator()(char* address) const;
  };

  std::unique_ptr<char, Unmap> mapping_{nullptr, Unmap{0}};
};

}  // namespace shardwise::worker
