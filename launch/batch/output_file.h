// Where a batch's replies go, and what an earlier run left there.
#pragma once

#include <cstdint>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "launch/cli/settings.h"
#include "launch/system/file_descriptor.h"

namespace shardwise::launch {

// Failures throw std::runtime_error, naming the file.
class OutputFile {
 public:
  // Refuses the input itself, a file that another run is writing and, unless resuming, one that has content.
  OutputFile(const BatchFiles& files, int input_descriptor);

  // Shows `visit` each whole line's reply. Once it has accepted them all, a torn last line is removed.
  void resume(const std::function<void(const nlohmann::json& reply)>& visit);

  // Unbuffered, so that a killed run loses nothing that it has counted. Throws OutputClosed for a closed
  // pipe.
  void write(std::string_view lines);
  // Some file systems report a full disk only now.
  void finish();

 private:
  std::string name_;
  FileDescriptor file_;
  bool is_regular_ = false;
};

}  // namespace shardwise::launch
