#include "worker/checkpoint/zip_archive.h"

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>

#include "worker/checkpoint/byte_reader.h"

namespace shardwise::worker {
namespace {

constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kDirectoryHeader = "PK\1\2";
constexpr std::string_view kEndRecord = "PK\5\6";
constexpr std::string_view kZip64EndRecord = "PK\6\6";
constexpr std::string_view kZip64Locator = "PK\6\7";
constexpr uint64_t kEntryLimit = 1 << 18;

void expect_signature(ByteReader& reader, std::string_view signature) {
  if (reader.take(signature.size()) != signature) throw std::runtime_error("its zip structure is damaged");
}

struct Directory {
  uint64_t entries = 0;
  uint64_t offset = 0;
};

template <typename Count, typename Offset>
Directory read_end_record(ByteReader& record) {
  const auto entries = record.read<Count>();
  record.read<Offset>();  // the directory's size
  return {entries, record.read<Offset>()};
}

Directory find_directory(std::string_view file) {
  constexpr size_t kEndRecordSize = 22;
  constexpr size_t kLongestEndRecord = kEndRecordSize + 65535;  // with its comment
  constexpr size_t kLocatorSize = 20;
  const size_t tail = file.size() - std::min(file.size(), kLongestEndRecord);
  const size_t found = file.substr(tail).rfind(kEndRecord);
  if (found == std::string_view::npos || tail + found + kEndRecordSize > file.size())
    throw std::runtime_error("it is cut short: the zip directory at its end is missing");
  const size_t end = tail + found;
  if (end < kLocatorSize || !file.substr(end - kLocatorSize).starts_with(kZip64Locator)) {
    ByteReader record(file, end + 10);  // past the signature and the fields about disks
    return read_end_record<uint16_t, uint32_t>(record);
  }
  ByteReader locator(file, end - kLocatorSize + 8);  // likewise
  ByteReader record(file, locator.read<uint64_t>());
  expect_signature(record, kZip64EndRecord);
  record.take(28);  // its size, versions and the fields about disks
  return read_end_record<uint64_t, uint64_t>(record);
}

// Each value that did not fit in 32 bits is in the ZIP64 extra field, in order.
void widen(std::string_view extra_fields, std::initializer_list<uint64_t*> values) {
  constexpr uint16_t kZip64Field = 1;
  for (ByteReader fields(extra_fields); !fields.rest().empty();) {
    const auto kind = fields.read<uint16_t>();
    ByteReader field(fields.take(fields.read<uint16_t>()));
    for (uint64_t* const value : values) {
      if (kind == kZip64Field && *value == UINT32_MAX) *value = field.read<uint64_t>();
    }
  }
}

}  // namespace

ZipArchive::ZipArchive(std::string_view file) : file_(file) {
  const Directory directory = find_directory(file);
  if (directory.entries > kEntryLimit)
    throw std::runtime_error(fmt::format("it has over {} zip entries", kEntryLimit));
  ByteReader reader(file, directory.offset);
  for (uint64_t index = 0; index < directory.entries; ++index) {
    Entry entry;
    expect_signature(reader, kDirectoryHeader);
    reader.take(6);  // versions and flags
    entry.is_compressed = reader.read<uint16_t>() != 0;
    reader.take(8);  // time and checksum
    uint64_t compressed_size = reader.read<uint32_t>();
    entry.size = reader.read<uint32_t>();
    const auto name_size = reader.read<uint16_t>();
    const auto extra_size = reader.read<uint16_t>();
    const auto comment_size = reader.read<uint16_t>();
    reader.take(8);  // disk and attributes
    entry.header_offset = reader.read<uint32_t>();
    const std::string_view name = reader.take(name_size);
    widen(reader.take(extra_size), {&entry.size, &compressed_size, &entry.header_offset});
    reader.take(comment_size);
    if (index == 0) first_name_ = name;
    entries_[name] = entry;
  }
}

std::optional<std::string_view> ZipArchive::find(std::string_view name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) return std::nullopt;
  const Entry& entry = found->second;
  if (entry.is_compressed) {
    throw std::runtime_error(fmt::format("its entry {:?} is compressed, which torch.save never does", name));
  }
  // The local header leaves out the sizes, and has padding of its own.
  ByteReader reader(file_, entry.header_offset);
  expect_signature(reader, kLocalHeader);
  reader.take(22);
  const auto name_size = reader.read<uint16_t>();
  const auto extra_size = reader.read<uint16_t>();
  reader.take(name_size + extra_size);
  return reader.take(entry.size);
}

}  // namespace shardwise::worker
