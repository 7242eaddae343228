#include "handshake/listening.hpp"

#include <hetcomm/result.hpp>

#include "os/system.hpp"

namespace hetcomm::detail {

os::Fd bind_address(const Address& address, int type) {
  const auto [host, port] = address.host_and_port(true);
  const std::vector<os::SocketAddress> choices = os::SocketAddress::resolve(host, port);
  for (const os::SocketAddress& choice : std::span(choices).first(choices.size() - 1)) {
    try {
      return os::bind_socket(choice, type, address.text());
    } catch (const Error& error) {
      // A name may have an address in a family that is switched off.
      if (error.status() == Status::busy) throw;
    }
  }
  return os::bind_socket(choices.back(), type, address.text());
}

std::string bound_address(const Address& address, const os::Fd& socket, const std::vector<std::string>& parameters) {
  const os::SocketAddress bound = os::SocketAddress::local_of(socket.get());
  std::string text = address.scheme() + "://" + (bound.is_unix() ? address.name() : bound.text());
  char separator = '?';
  for (const std::string& name : parameters) {
    const std::string value = address.parameter(name);
    if (!value.empty()) text += std::exchange(separator, '&') + name + "=" + value;
  }
  return text;
}

ListeningSocket::ListeningSocket(os::Fd bound) : socket_(std::move(bound)) {
  if (::listen(socket_.get(), SOMAXCONN) != 0) os::throw_error("listen");
}

pollfd ListeningSocket::watch() const noexcept {
  return {os::Clock::now() < resume_at_ ? -1 : socket_.get(), POLLIN, 0};
}

void ListeningSocket::arm(os::PollSet& set) const {
  os::Clock::now() < resume_at_ ? set.wake_by(resume_at_) : set.watch(socket_.get(), POLLIN);
}

bool ListeningSocket::is_shortage(int error) noexcept { return !os::would_block(error) && error != ECONNABORTED; }

void ListeningSocket::report_shortage(int error) {
  resume_at_ = os::deadline_after(std::chrono::milliseconds(100));
  os::throw_error("accept a connection", error);
}

}  // namespace hetcomm::detail
