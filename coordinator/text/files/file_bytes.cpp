#include "coordinator/text/files/file_bytes.h"

#include <fmt/core.h>

#include <cerrno>
#include <fstream>
#include <stdexcept>
#include <system_error>

namespace shardwise::text {

std::string file_bytes(const std::filesystem::path& file, size_t limit_mib) {
  std::error_code error;
  const size_t size = std::filesystem::file_size(file, error);
  if (error) throw std::system_error(error, "cannot read the file");
  if (size > limit_mib << 20) throw std::runtime_error(fmt::format("the file is over {} MiB", limit_mib));
  std::string bytes(size, '\0');
  if (!std::ifstream(file, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    throw std::system_error(errno, std::generic_category(), "cannot read the file");
  }
  if (bytes.starts_with("version https://git-lfs"))
    throw std::runtime_error("a Git LFS pointer, not the file itself: run `git lfs pull`");
  return bytes;
}

}  // namespace shardwise::text
