#include "launch/batch/output_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "launch/system/standard_output.h"

namespace shardwise::launch {
namespace {

using nlohmann::json;

constexpr mode_t kNewFileMode = 0666;

bool is_reply(const json& value) {
  const auto type = value.find("type");
  return type != value.end() && (*type == "done" || *type == "error");
}

// A machine that lost power may leave zeros in place of the last bytes.
bool is_start_of_reply(std::string_view text, const json& parsed) {
  text = text.substr(0, text.find('\0'));
  return is_reply(parsed) ||
         (parsed.is_discarded() && std::string_view(R"({")").starts_with(text.substr(0, 2)));
}

}  // namespace

OutputFile::OutputFile(const BatchFiles& files, int input_descriptor) {
  const bool is_stdout = files.output == "-";
  name_ = is_stdout ? "stdout" : files.output;
  file_ = FileDescriptor(is_stdout
                             ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                             : open(name_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, kNewFileMode));
  struct stat output {};
  struct stat input {};
  if (!file_.is_open() || fstat(file_.get(), &output) != 0) throw_errno("cannot write to " + name_);
  is_regular_ = S_ISREG(output.st_mode);
  if (files.resume && !is_regular_) throw std::runtime_error("cannot resume " + name_ + ": it is not a file");
  if (!is_regular_) return;
  if (fstat(input_descriptor, &input) == 0 && input.st_dev == output.st_dev &&
      input.st_ino == output.st_ino) {
    throw std::runtime_error(name_ + " is both the input and the output");
  }
  if (is_stdout) return;
  // Any other error means a file system without locks.
  if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw std::runtime_error("another run is writing to " + name_);
  }
  if (output.st_size > 0 && !files.resume) {
    throw std::runtime_error(name_ +
                             " already exists: pass --resume to continue it, or remove it to start again");
  }
}

void OutputFile::resume(const std::function<void(const json&)>& visit) {
  std::ifstream stream(name_, std::ios::binary);
  if (!stream) throw_errno("cannot read " + name_);
  off_t whole_bytes = 0;
  std::string line;
  for (uint64_t number = 1; std::getline(stream, line); ++number) {
    const json reply = json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (stream.eof() && is_start_of_reply(line, reply)) break;
    if (!is_reply(reply)) {
      throw std::runtime_error(fmt::format("cannot resume {}: its line {} is not a reply", name_, number));
    }
    visit(reply);
    whole_bytes += static_cast<off_t>(line.size()) + 1;
  }
  if (stream.bad()) throw_errno("cannot read " + name_);
  if (ftruncate(file_.get(), whole_bytes) != 0) throw_errno("cannot write to " + name_);
}

void OutputFile::write(std::string_view lines) {
  while (!lines.empty()) {
    const ssize_t count = ::write(file_.get(), lines.data(), lines.size());
    if (count >= 0) {
      lines.remove_prefix(count);
    } else if (errno == EPIPE) {
      throw OutputClosed();
    } else if (errno != EINTR) {
      throw_errno("cannot write to " + name_);
    }
  }
}

void OutputFile::finish() {
  if (is_regular_ && fdatasync(file_.get()) != 0 && errno != EINVAL) throw_errno("cannot write to " + name_);
}

}  // namespace shardwise::launch
