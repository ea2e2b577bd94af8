/* Preloaded into TensorFlow and JAX, which listen on every interface, with no authentication,
 * whatever they are told. Any bind beyond loopback moves to LOOPBACK_ADDRESS, and any
 * connection beyond loopback fails. */
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int loopback_guard_loaded = 1;

static int beyond_loopback(const struct sockaddr *address) {
  if (address->sa_family == AF_INET)
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 != 127;
  if (address->sa_family != AF_INET6) return 0;
  const struct in6_addr *ip = &((const struct sockaddr_in6 *)address)->sin6_addr;
  return !IN6_IS_ADDR_LOOPBACK(ip) && !(IN6_IS_ADDR_V4MAPPED(ip) && ip->s6_addr[12] == 127);
}

int bind(int fd, const struct sockaddr *address, socklen_t length) {
  if (!beyond_loopback(address)) return syscall(SYS_bind, fd, address, length);
  const char *chosen = getenv("LOOPBACK_ADDRESS");
  struct in_addr ip = {htonl(INADDR_LOOPBACK)};
  if (chosen && (inet_pton(AF_INET, chosen, &ip) != 1 || ntohl(ip.s_addr) >> 24 != 127)) abort();
  if (address->sa_family == AF_INET) {
    struct sockaddr_in moved = *(const struct sockaddr_in *)address;
    moved.sin_addr = ip;
    return syscall(SYS_bind, fd, &moved, sizeof moved);
  }
  struct sockaddr_in6 moved = *(const struct sockaddr_in6 *)address;
  inet_pton(AF_INET6, "::ffff:0.0.0.0", &moved.sin6_addr);
  moved.sin6_addr.s6_addr32[3] = ip.s_addr;
  moved.sin6_scope_id = 0;
  return syscall(SYS_bind, fd, &moved, sizeof moved);
}

int connect(int fd, const struct sockaddr *address, socklen_t length) {
  if (!beyond_loopback(address)) return syscall(SYS_connect, fd, address, length);
  errno = ENETUNREACH;
  return -1;
}
