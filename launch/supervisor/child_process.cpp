#include "launch/supervisor/child_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>

namespace shardwise::launch {
namespace {

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot create a pipe");
    reader = FileDescriptor(ends[0]);
    writer = FileDescriptor(ends[1]);
  }
  FileDescriptor reader;
  FileDescriptor writer;
};

std::vector<std::string> merged_environment(const std::map<std::string, std::string>& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!changes.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  for (const auto& [name, value] : changes) entries.push_back(name + "=" + value);
  return entries;
}

std::vector<char*> null_terminated(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// Runs between fork and exec, where nothing may allocate. Returns only on failure.
void become_child(pid_t parent, int output, char* const* arguments, char* const* environment) {
  if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent) return;
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGPIPE, SIG_DFL);
  if (dup2(output, STDOUT_FILENO) < 0 || dup2(output, STDERR_FILENO) < 0) return;
  close(STDIN_FILENO);
  if (open("/dev/null", O_RDONLY) != STDIN_FILENO) return;
  execvpe(arguments[0], arguments, environment);
}

// Leaves the process to be reaped, so that nobody else gets its id, which is also the session's.
ChildExit await_exit(pid_t pid) {
  siginfo_t ending{};
  while (waitid(P_PID, pid, &ending, WEXITED | WNOWAIT) != 0 && errno == EINTR) continue;
  return ending.si_code == CLD_EXITED ? ChildExit{.status = ending.si_status}
                                      : ChildExit{.signal = ending.si_status};
}

// mpirun gives each rank a process group of its own, but leaves it in the session.
std::vector<pid_t> session_members(pid_t session) {
  std::vector<pid_t> members;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    const pid_t pid = std::atoi(entry.path().filename().c_str());
    if (pid > 0 && pid != session && getsid(pid) == session) members.push_back(pid);
  }
  return members;
}

}  // namespace

ChildProcess::ChildProcess(const ChildCommand& command, Observer observer) : observer_(std::move(observer)) {
  const std::vector<std::string> environment = merged_environment(command.environment);
  const std::vector<char*> argument_pointers = null_terminated(command.arguments);
  const std::vector<char*> environment_pointers = null_terminated(environment);
  Pipe output;
  Pipe start_error;  // A successful exec closes it unwritten.
  // Makes the child's orphans our children, so that we can wait for them.
  prctl(PR_SET_CHILD_SUBREAPER, 1);

  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) throw_errno("cannot start " + command.arguments[0]);
  if (pid_ == 0) {
    become_child(parent, output.writer.get(), argument_pointers.data(), environment_pointers.data());
    const int error = errno;
    [[maybe_unused]] const ssize_t written = write(start_error.writer.get(), &error, sizeof error);
    _exit(EXIT_FAILURE);
  }

  start_error.writer = FileDescriptor();
  if (int error = 0; read(start_error.reader.get(), &error, sizeof error) > 0) {
    waitpid(pid_, nullptr, 0);
    throw std::system_error(error, std::generic_category(), "cannot start " + command.arguments[0]);
  }
  output_ = std::move(output.reader);
  watcher_ = std::thread(&ChildProcess::watch, this);
}

ChildProcess::~ChildProcess() {
  is_stopping_ = true;
  kill(pid_, SIGKILL);
  await_exit(pid_);
  const std::vector<pid_t> orphans = session_members(pid_);
  for (const pid_t orphan : orphans) kill(orphan, SIGKILL);
  for (const pid_t orphan : orphans) waitpid(orphan, nullptr, 0);
  watcher_.join();
  waitpid(pid_, nullptr, 0);
}

void ChildProcess::watch() const {
  std::string line;
  std::array<char, 4096> buffer{};
  for (ssize_t count = 0; (count = read(output_.get(), buffer.data(), buffer.size())) > 0;) {
    for (const char letter : std::string_view(buffer.data(), count)) {
      line += letter;
      if (letter == '\n') observer_.on_output(std::exchange(line, {}));
    }
  }
  if (!line.empty()) observer_.on_output(line + "\n");
  const ChildExit ending = await_exit(pid_);
  if (!is_stopping_) observer_.on_exit(ending);
}

}  // namespace shardwise::launch
