// cereal archives over a string. Unlike cereal's own binary archives, the reader trusts no length.
// Numbers are in the host's byte order, which is little-endian on every supported machine.
#pragma once

#include <cereal/cereal.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/variant.hpp>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace shardwise::wire {

class ByteWriter : public cereal::OutputArchive<ByteWriter, cereal::AllowEmptyClassElision> {
 public:
  explicit ByteWriter(std::string& bytes) : OutputArchive(this), bytes_(bytes) {}

  void write(const void* data, size_t size) { bytes_.append(static_cast<const char*>(data), size); }

 private:
  std::string& bytes_;
};

class ByteReader : public cereal::InputArchive<ByteReader, cereal::AllowEmptyClassElision> {
 public:
  explicit ByteReader(std::string_view bytes) : InputArchive(this), rest_(bytes) {}

  std::string_view take(size_t size) {
    if (size > rest_.size()) throw std::runtime_error("malformed message: it ends too early");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  void expect_end() const {
    if (!rest_.empty()) throw std::runtime_error("malformed message: bytes follow its end");
  }

 private:
  std::string_view rest_;
};

template <class T>
concept Number = std::is_arithmetic_v<T> && !std::is_same_v<T, bool>;

template <Number T>
void save(ByteWriter& writer, const T& number) {
  writer.write(&number, sizeof number);
}

template <Number T>
void load(ByteReader& reader, T& number) {
  std::memcpy(&number, reader.take(sizeof number).data(), sizeof number);
}

// Templates, so that enums and pointers do not convert to the flag.
template <std::same_as<bool> T>
void save(ByteWriter& writer, const T& flag) {
  writer(static_cast<uint8_t>(flag));
}

template <std::same_as<bool> T>
void load(ByteReader& reader, T& flag) {
  flag = reader.take(1).front() != 0;
}

inline void save(ByteWriter& writer, const std::string& text) {
  writer(static_cast<uint32_t>(text.size()));
  writer.write(text.data(), text.size());
}

inline void load(ByteReader& reader, std::string& text) {
  uint32_t size = 0;
  reader(size);
  text = reader.take(size);
}

template <class T>
void save(ByteWriter& writer, const std::vector<T>& items) {
  writer(static_cast<uint32_t>(items.size()));
  if constexpr (Number<T>) {
    if (!items.empty()) writer.write(items.data(), items.size() * sizeof(T));
  } else {
    for (const T& item : items) writer(item);
  }
}

template <class T>
void load(ByteReader& reader, std::vector<T>& items) {
  uint32_t count = 0;
  reader(count);
  if constexpr (Number<T>) {
    const std::string_view bytes = reader.take(count * sizeof(T));
    items.resize(count);
    if (count > 0) std::memcpy(items.data(), bytes.data(), bytes.size());
  } else {
    // Grown as it is read, so that a false count runs out of bytes before it costs memory.
    items.clear();
    for (uint32_t index = 0; index < count; ++index) reader(items.emplace_back());
  }
}

// cereal names the parts of optionals and variants, and a binary format has no use for the names.
template <class Archive, class T>
requires std::same_as<Archive, ByteWriter> || std::same_as<Archive, ByteReader>
void serialize(Archive& archive, cereal::NameValuePair<T>& pair) { archive(pair.value); }

// A struct takes part through `template <class Archive> void serialize(Archive&, T&)` in its own namespace.
template <class T>
std::string to_bytes(const T& value) {
  std::string bytes;
  ByteWriter writer(bytes);
  writer(value);
  return bytes;
}

// Throws std::runtime_error unless `bytes` are exactly one T.
template <class T>
T from_bytes(std::string_view bytes) {
  ByteReader reader(bytes);
  T value{};
  reader(value);
  reader.expect_end();
  return value;
}

}  // namespace shardwise::wire

CEREAL_SETUP_ARCHIVE_TRAITS(shardwise::wire::ByteReader, shardwise::wire::ByteWriter)
