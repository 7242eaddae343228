#include "contenders/path_mtu.hpp"

#include <netinet/in.h>
#include <poll.h>

#include "contenders/socket_address.hpp"

namespace hetbench {
namespace {

class Prober {
 public:
  explicit Prober(const Site& site) : site_(site) {
    const std::string wanted = any_address(site);
    const int family = as_address(wanted)->sa_family;
    is_ipv6_ = family == AF_INET6;
    socket_ = {socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0), "socket"};
    checked(bind(socket_.get(), as_address(wanted), static_cast<socklen_t>(wanted.size())), "bind");
    const std::string peer = site.swap(address_of(socket_));
    checked(connect(socket_.get(), as_address(peer), static_cast<socklen_t>(peer.size())), "connect");
    // Forbids fragments. The value is the same for IPv6.
    set_option(socket_, level(), is_ipv6_ ? IPV6_MTU_DISCOVER : IP_MTU_DISCOVER, IP_PMTUDISC_DO);
  }

  /// The interface's MTU, or less once a router has reported less.
  [[nodiscard]] int known_mtu() const {
    int mtu = 0;
    socklen_t length = sizeof mtu;
    checked(getsockopt(socket_.get(), level(), is_ipv6_ ? IPV6_MTU : IP_MTU, &mtu, &length), "getsockopt");
    return mtu;
  }

  /// Collective. The largest packet from `sender` that arrives, or 0 if not even a small one does.
  int largest_from(std::size_t sender) {
    constexpr int small = 100;
    int low = small;
    int high = std::stoi(site_.peers.exchange(std::to_string(known_mtu())).at(sender));
    if (!arrives(sender, low)) return 0;
    while (low < high) {
      const int middle = (low + high + 1) / 2;
      if (arrives(sender, middle)) {
        low = middle;
      } else {
        high = middle - 1;
      }
    }
    return low;
  }

 private:
  [[nodiscard]] int level() const { return is_ipv6_ ? IPPROTO_IPV6 : IPPROTO_IP; }

  /// Collective. Several copies go, so that ordinary loss is not taken for a limit. One that cannot be sent is lost.
  bool arrives(std::size_t sender, int packet_size) {
    constexpr int copies = 8, patience_ms = 100;
    const int payload = packet_size - (is_ipv6_ ? 48 : 28);
    const std::vector<std::byte> bytes(payload);
    for (int copy = 0; site_.rank == sender && copy < copies; ++copy) send(socket_.get(), bytes.data(), payload, 0);
    site_.peers.barrier();
    bool arrived = false;
    // It reads on after the first copy, or those of earlier sizes would fill the socket.
    for (pollfd watched{socket_.get(), POLLIN, 0};
         site_.rank != sender && poll(&watched, 1, arrived ? 0 : patience_ms) > 0;) {
      arrived |= recv(socket_.get(), nullptr, 0, MSG_TRUNC | MSG_DONTWAIT) == payload;
    }
    return !site_.peers.exchange(arrived ? "yes" : "").at(1 - sender).empty();
  }

  const Site& site_;
  bool is_ipv6_;
  Descriptor socket_;
};

}  // namespace

Outcome search_path_mtu(const Site& site) {
  Prober prober(site);
  Outcome outcome;
  for (const std::size_t sender : {0, 1}) {
    const int largest = prober.largest_from(sender);
    if (site.rank != sender || largest == 0 || largest >= prober.known_mtu()) continue;
    outcome.totals = {{"path_mtu", largest}, {"interface_mtu", prober.known_mtu()}};
  }
  return outcome;
}

}  // namespace hetbench
