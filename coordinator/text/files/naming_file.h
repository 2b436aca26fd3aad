// Errors that say which file they are about.
#pragma once

#include <filesystem>
#include <stdexcept>

namespace shardwise::text {

// Calls `work`, and puts the file's name before the message of any error.
auto naming_file(const std::filesystem::path& file, auto work) {
  try {
    return work();
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(file.string() + ": " + error.what());
  }
}

}  // namespace shardwise::text
