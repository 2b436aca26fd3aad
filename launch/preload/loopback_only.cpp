// Preloaded into the mpirun of a replica on one host. Open MPI 4 and 5 listen for their daemons on every
// interface, without authentication, and no setting changes that. This moves those listeners to loopback.
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

extern "C" int bind(int descriptor, const sockaddr* address, socklen_t length) noexcept {
  sockaddr_in version4{};
  sockaddr_in6 version6{};
  const void* chosen = address;
  if (length == sizeof version4 && address->sa_family == AF_INET) {
    std::memcpy(&version4, address, length);
    if (version4.sin_addr.s_addr == htonl(INADDR_ANY)) version4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    chosen = &version4;
  } else if (length == sizeof version6 && address->sa_family == AF_INET6) {
    std::memcpy(&version6, address, length);
    if (IN6_IS_ADDR_UNSPECIFIED(&version6.sin6_addr)) version6.sin6_addr = in6addr_loopback;
    chosen = &version6;
  }
  return static_cast<int>(syscall(SYS_bind, descriptor, chosen, length));
}
