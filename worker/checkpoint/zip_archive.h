// Finds where the files of a zip archive lie, so that they can be used in place. Zip libraries only copy.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

namespace shardwise::worker {

// Failures throw std::runtime_error. Checksums are not verified: a rank reads only its own bytes.
class ZipArchive {
 public:
  explicit ZipArchive(std::string_view file);

  [[nodiscard]] std::string_view first_name() const { return first_name_; }
  // Throws if the entry is compressed.
  [[nodiscard]] std::optional<std::string_view> find(std::string_view name) const;

 private:
  struct Entry {
    bool is_compressed = false;
    uint64_t size = 0;
    uint64_t header_offset = 0;
  };

  std::string_view file_;
  std::string_view first_name_;
  std::map<std::string_view, Entry> entries_;
};

}  // namespace shardwise::worker
