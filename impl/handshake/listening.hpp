// Binding an address, and accepting sockets at it.
#pragma once

#include <string>
#include <vector>

#include "base/address.hpp"
#include "os/socket.hpp"

namespace hetcomm::detail {

/// A socket bound to the first of the host's addresses that this host has.
os::Fd bind_address(const Address& address, int type);

/// `address`, with the numbers that `socket` is really bound to, and only these parameters.
std::string bound_address(const Address& address, const os::Fd& socket,
                          const std::vector<std::string>& parameters = {});

class ListeningSocket {
 public:
  explicit ListeningSocket(os::Fd bound);

  [[nodiscard]] const os::Fd& fd() const noexcept { return socket_; }
  void close_on_fork() noexcept { socket_ = std::move(socket_).closed_on_fork(); }
  [[nodiscard]] pollfd watch() const noexcept;
  [[nodiscard]] bool is_readable() const noexcept { return os::wait_for(watch().fd, POLLIN, {}); }
  void arm(os::PollSet& set) const;

  /// Whether an accept that failed with `error` has left the connection waiting, as for lack of descriptors.
  static bool is_shortage(int error) noexcept;
  /// Throws the Error. The socket stays readable, so it is not watched for a while: nobody must spin on it.
  [[noreturn]] void report_shortage(int error);

 private:
  os::Fd socket_;
  os::Time resume_at_;
};

}  // namespace hetcomm::detail
