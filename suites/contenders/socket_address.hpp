// Socket addresses as bytes, which ranks can swap.
#pragma once

#include <netdb.h>
#include <sys/socket.h>

#include "contenders/posix.hpp"
#include "performance/slice.hpp"

namespace hetbench {

inline const sockaddr* as_address(const std::string& bytes) { return reinterpret_cast<const sockaddr*>(bytes.data()); }

/// An address that leaves the port, or the abstract name, for the kernel to pick.
inline std::string any_address(const Place& place) {
  if (place.transport == "unix") {
    const sa_family_t family = AF_UNIX;
    return {reinterpret_cast<const char*>(&family), sizeof family};
  }
  const addrinfo hints{.ai_flags = AI_NUMERICHOST};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(place.address.c_str(), "0", &hints, &found); error != 0) {
    throw std::runtime_error(place.address + ": " + gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  return {reinterpret_cast<const char*>(found->ai_addr), found->ai_addrlen};
}

inline std::string address_of(const Descriptor& socket) {
  sockaddr_storage address{};
  socklen_t length = sizeof address;
  checked(getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &length), "getsockname");
  return {reinterpret_cast<const char*>(&address), length};
}

template <class Value>
void set_option(const Descriptor& socket, int level, int name, Value value) {
  checked(setsockopt(socket.get(), level, name, &value, sizeof value), "setsockopt");
}

}  // namespace hetbench
