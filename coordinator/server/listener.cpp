#include "coordinator/server/listener.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <stdexcept>

namespace shardwise::coordinator {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kTcp = "tcp://";
constexpr std::string_view kIpc = "ipc://";

[[noreturn]] void refuse_endpoint(std::string_view endpoint, std::string_view cause) {
  throw std::runtime_error(fmt::format("cannot listen on {}: {}", endpoint, cause));
}

bool is_loopback(const std::string& host) {
  in_addr address{};
  if (inet_pton(AF_INET, host.c_str(), &address) == 1)
    return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  return host == "[::1]" || host == "lo";
}

// ZeroMQ would wrap a number that is too large, and ignore what follows it.
bool is_port(std::string_view text) {
  uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), port);
  return text == "*" || (error == std::errc() && end == text.data() + text.size());
}

std::string checked_tcp_endpoint(const std::string& endpoint, bool allow_remote) {
  const size_t colon = endpoint.rfind(':');
  const std::string port = endpoint.substr(colon + 1);
  if (!is_port(port)) refuse_endpoint(endpoint, "it must end in a port from 0 to 65535");
  std::string host = endpoint.substr(kTcp.size(), colon - kTcp.size());
  if (host == "localhost") host = "127.0.0.1";  // ZeroMQ binds to addresses and interfaces, not host names.
  if (!allow_remote && !is_loopback(host)) {
    refuse_endpoint(endpoint,
                    "other machines could reach it, and connections are not authenticated. Use 127.0.0.1 or "
                    "ipc://, or pass --allow-remote on a network that you trust");
  }
  return fmt::format("{}{}:{}", kTcp, host, port);
}

bool has_listener(const sockaddr_un& address) {
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  const bool refused = connect(probe, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
                       errno == ECONNREFUSED;
  close(probe);
  return !refused;
}

// ZeroMQ deletes whatever is at the path before it binds.
void check_path_is_free(const std::string& endpoint) {
  const std::string path = endpoint.substr(kIpc.size());
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof address.sun_path) {
    refuse_endpoint(endpoint, fmt::format("the path must have 1 to {} bytes", sizeof address.sun_path - 1));
  }
  path.copy(address.sun_path, path.size());
  std::error_code unreadable;  // Then binding fails too, and says why.
  const fs::file_status file = fs::symlink_status(path, unreadable);
  if (!fs::exists(file)) return;
  if (!fs::is_socket(file)) refuse_endpoint(endpoint, "a file that is not a socket is in the way");
  if (has_listener(address)) refuse_endpoint(endpoint, "it is already in use by another server");
}

}  // namespace

Listener::Listener(wire::Socket& socket, const std::string& endpoint, bool allow_remote) {
  if (endpoint.starts_with(kTcp)) {
    endpoint_ = socket.bind(checked_tcp_endpoint(endpoint, allow_remote));
    return;
  }
  if (!endpoint.starts_with(kIpc))
    refuse_endpoint(endpoint, "it must look like tcp://127.0.0.1:5555 or ipc://PATH");
  check_path_is_free(endpoint);
  // This covers the moment before the file's mode is set, and abstract sockets, which have no file.
  socket.set_option(ZMQ_IPC_FILTER_UID, static_cast<int>(geteuid()));
  endpoint_ = socket.bind(endpoint);
  if (endpoint_[kIpc.size()] == '@') return;
  socket_file_ = fs::absolute(endpoint_.substr(kIpc.size()));
  fs::permissions(socket_file_, fs::perms::owner_read | fs::perms::owner_write);
}

Listener::~Listener() {
  std::error_code already_gone;
  if (!socket_file_.empty()) fs::remove(socket_file_, already_gone);
}

}  // namespace shardwise::coordinator
