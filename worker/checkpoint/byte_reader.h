#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string_view>

namespace shardwise::worker {

// Reads little-endian fields in order. Throws std::runtime_error rather than pass the end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes, uint64_t start = 0) : rest_(bytes) { take(start); }

  [[nodiscard]] std::string_view rest() const { return rest_; }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) throw std::runtime_error("it is cut short or damaged");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <typename Integer>
  Integer read() {
    Integer value{};
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

 private:
  std::string_view rest_;
};

}  // namespace shardwise::worker
