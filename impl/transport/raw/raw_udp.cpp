// Plain datagrams, to one host or to a multicast group.
#include <net/if.h>
#include <netinet/in.h>

#include <charconv>

#include "handshake/dialing.hpp"
#include "handshake/listening.hpp"
#include "os/system.hpp"
#include "transport/raw/raw.hpp"
#include "transport/udp/datagram_channel.hpp"

namespace hetcomm::detail {
namespace {

Capabilities check(const Address& address, const Options& options) {
  const bool multicast = address.scheme() == multicast_transport.scheme;
  multicast ? address.allow_parameters({"interface", "hops"}) : address.allow_parameters({});
  refuse_secret(address, options);
  Capabilities capabilities = settle_capabilities(address.scheme(),
                                                  {{Feature::unreliable, Support::native},
                                                   {Feature::messages, Support::native},
                                                   {Feature::realtime, Support::native},
                                                   {Feature::multicast, multicast ? Support::native : Support::absent}},
                                                  options);
  capabilities.max_message += sizeof(std::uint32_t);  // There is no note to make room for.
  return capabilities;
}

std::unique_ptr<Acceptor> accept_on(os::Fd socket, std::string address, const Capabilities& capabilities,
                                    const Options& options) {
  auto channel = std::make_shared<std::unique_ptr<Channel>>(
      std::make_unique<DatagramChannel>(std::move(socket), options, std::nullopt));
  return std::make_unique<SoleAcceptor>(std::move(address), [=] {
    return std::make_unique<Connection>(std::move(*channel), capabilities, options, Connection::Identity{});
  });
}

/// A socket that sends to `to`.
struct Sender {
  os::Fd socket;
  os::SocketAddress to;
  Peer peer{};
};

/// A sender waits for nothing but its destination's name.
class DatagramDialer final : public Dialer {
 public:
  using Open = Sender (*)(const Address& address, const std::vector<os::SocketAddress>& targets);

  DatagramDialer(const Address& address, const Options& options, Open open)
      : address_(address), options_(options), capabilities_(check(address, options)), resolver_(address), open_(open) {
    advance();
  }

  bool advance() override {
    const std::vector<os::SocketAddress>& targets = resolver_.addresses(last_failure);
    if (targets.empty()) return false;
    auto [socket, to, peer] = open_(address_, targets);
    connection_ = std::make_unique<Connection>(
        std::make_unique<DatagramChannel>(std::move(socket).closed_on_fork(), options_, to), capabilities_, options_,
        Connection::Identity{std::move(peer)});
    return true;
  }

  void arm(os::PollSet& set) const override { resolver_.arm(set); }
  [[nodiscard]] bool is_ready() const noexcept override { return connection_ != nullptr; }
  std::unique_ptr<Connection> take() override { return std::move(connection_); }

 private:
  Address address_;
  Options options_;
  Capabilities capabilities_;
  Resolver resolver_;
  Open open_;
  std::unique_ptr<Connection> connection_;
};

template <DatagramDialer::Open open>
std::unique_ptr<Dialer> connect(const Address& address, const Options& options, os::Time /*deadline*/) {
  return std::make_unique<DatagramDialer>(address, options, open);
}

std::unique_ptr<Acceptor> listen_plain(const Address& address, const Options& options) {
  const Capabilities capabilities = check(address, options);
  os::Fd socket = bind_address(address, SOCK_DGRAM);
  std::string bound = bound_address(address, socket);
  return accept_on(std::move(socket), std::move(bound), capabilities, options);
}

Sender open_plain(const Address& address, const std::vector<os::SocketAddress>& targets) {
  for (const os::SocketAddress& target : targets) {
    os::Fd socket = os::open_socket(target.family(), SOCK_DGRAM);
    // Connected, it hears from that address alone.
    if (::connect(socket.get(), target.get(), target.size) == 0) {
      return {std::move(socket), target, {address.scheme() + "://" + target.text()}};
    }
  }
  os::throw_error("reach " + address.text());
}

/// What a `mcast://` address says.
struct MulticastGroup {
  MulticastGroup(const Address& address, const os::SocketAddress& resolved) : target(resolved) {
    const std::string name = address.parameter("interface");
    interface = name.empty() ? 0 : ::if_nametoindex(name.c_str());
    if (!name.empty() && interface == 0) address.reject("this host has no interface '" + name + "' (see `ip link`)");

    const std::string limit = address.parameter("hops");
    const char* const end = limit.data() + limit.size();
    if (const auto [stop, error] = std::from_chars(limit.data(), end, hops);
        !limit.empty() && (error != std::errc() || stop != end)) {
      address.reject("hops must be a number up to 255");
    }

    bool is_group = false;
    if (is_ipv6()) {
      auto& ipv6 = reinterpret_cast<sockaddr_in6&>(target.storage);
      is_group = IN6_IS_ADDR_MULTICAST(&ipv6.sin6_addr);
      if (interface == 0) interface = ipv6.sin6_scope_id;
      ipv6.sin6_scope_id = interface;
      if (IN6_IS_ADDR_MC_LINKLOCAL(&ipv6.sin6_addr) && interface == 0) address.reject("it needs ?interface=NAME");
    } else {
      is_group = IN_MULTICAST(ntohl(reinterpret_cast<const sockaddr_in&>(target.storage).sin_addr.s_addr));
    }
    if (!is_group) address.reject("a multicast group is in 224.0.0.0/4 or ff00::/8");
  }

  [[nodiscard]] bool is_ipv6() const { return target.family() == AF_INET6; }
  [[nodiscard]] int level() const { return is_ipv6() ? int{IPPROTO_IPV6} : int{IPPROTO_IP}; }

  os::SocketAddress target;
  unsigned interface = 0;
  std::uint8_t hops = 1;
};

[[noreturn]] void throw_no_route(const Address& address) {
  os::throw_error("use " + address.text() + " (name an interface that is up and has multicast with ?interface=NAME)");
}

std::unique_ptr<Acceptor> listen_to_group(const Address& address, const Options& options) {
  const Capabilities capabilities = check(address, options);
  const auto [host, port] = address.host_and_port(true);
  const MulticastGroup group(address, os::SocketAddress::resolve(host, port).front());
  os::Fd socket = os::open_socket(group.target.family(), SOCK_DGRAM);
  // Other members on this host bind the same port. Binding the group, not the wildcard, keeps other groups out.
  os::set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (::bind(socket.get(), group.target.get(), group.target.size) != 0) os::throw_error("bind " + address.text());
  const group_req request{.gr_interface = group.interface, .gr_group = group.target.storage};
  if (::setsockopt(socket.get(), group.level(), MCAST_JOIN_GROUP, &request, sizeof(request)) != 0)
    throw_no_route(address);

  std::string bound = bound_address(address, socket, {"interface", "hops"});
  return accept_on(std::move(socket), std::move(bound), capabilities, options);
}

Sender open_to_group(const Address& address, const std::vector<os::SocketAddress>& targets) {
  const MulticastGroup group(address, targets.front());
  const auto open = [&] {
    os::Fd socket = os::open_socket(group.target.family(), SOCK_DGRAM);
    const auto index = static_cast<int>(group.interface);
    if (group.is_ipv6()) {
      os::set_option(socket.get(), IPPROTO_IPV6, IPV6_MULTICAST_IF, index);
    } else if (const ip_mreqn choice{.imr_ifindex = index};
               ::setsockopt(socket.get(), IPPROTO_IP, IP_MULTICAST_IF, &choice, sizeof(choice)) != 0) {
      throw_no_route(address);
    }
    os::set_option(socket.get(), group.level(), group.is_ipv6() ? IPV6_MULTICAST_HOPS : IP_MULTICAST_TTL, group.hops);
    return socket;
  };
  // Connecting finds a missing route now. The socket that is kept is not connected, so that it hears members answer.
  if (::connect(open().get(), group.target.get(), group.target.size) != 0) throw_no_route(address);
  return {open(), group.target};
}

}  // namespace

const Transport raw_udp_transport{.scheme = "udp+raw", .listen = listen_plain, .connect = connect<open_plain>};
const Transport multicast_transport{.scheme = "mcast", .listen = listen_to_group, .connect = connect<open_to_group>};

}  // namespace hetcomm::detail
