#include "transport/ip/meeting.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>

namespace hetcomm::detail {

using namespace std::chrono_literals;

std::vector<os::SocketAddress> resolve(const Address& address, bool listening) {
  const auto [host, port] = address.host_and_port(listening);
  return os::SocketAddress::resolve(host, port);
}

os::Fd bind_address(const Address& address, int type) {
  const std::vector<os::SocketAddress> choices = resolve(address, true);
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

std::string bound_address(const Address& address, const os::Fd& socket) {
  return address.scheme() + "://" + os::SocketAddress::local_of(socket.get()).text();
}

os::Fd dial_any(const std::vector<os::SocketAddress>& targets, os::Time deadline) {
  for (const os::SocketAddress& target : targets) {
    // One address that drops packets must not use up the time of the others.
    if (os::Fd link = os::connect_stream(target, std::min(deadline, os::deadline_after(3s)))) return link;
  }
  return {};
}

std::unique_ptr<Acceptor> listen_over_tcp(const ChannelFactory& protocol, const Address& address,
                                          const Options& options) {
  address.allow_parameters({});
  std::vector<Door> doors;
  const os::Fd& socket = doors.emplace_back(Door{bind_address(address, SOCK_STREAM), &protocol}).socket;
  os::start_listening(socket);
  std::string bound = bound_address(address, socket);
  return accept_at(std::move(doors), std::move(bound), options);
}

std::unique_ptr<Connection> connect_over_tcp(const ChannelFactory& protocol, const Address& address,
                                             const Options& options, os::Time deadline) {
  address.allow_parameters({});
  (void)protocol.capabilities(options);  // Refuses at once, instead of after a listener has turned up.
  const std::vector<os::SocketAddress> targets = resolve(address, false);
  return connect_by([&] { return Contact{dial_any(targets, deadline), &protocol}; }, address, options, deadline);
}

void keep_alive(int socket, Timeout peer_timeout) {
  if (peer_timeout == forever) return;
  const auto eighth = std::chrono::duration_cast<std::chrono::seconds>(peer_timeout.duration() / 8);
  const int seconds = static_cast<int>(std::clamp<std::chrono::seconds>(eighth, 1s, 3600s).count());
  os::set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  os::set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, seconds);
  os::set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, seconds);
}

}  // namespace hetcomm::detail
