#include "group/addresses.hpp"

#include <strings.h>

#include <array>
#include <climits>
#include <optional>

#include "handshake/dialing.hpp"
#include "handshake/transport.hpp"

namespace hetcomm::detail {
namespace {

bool has_host(const Address& address) {
  const Transport& transport = find_transport(address);
  return transport.factory != nullptr && transport.unix_socket == nullptr;
}

/// With or without a domain.
bool names_this_host(const Address& address) {
  std::array<char, HOST_NAME_MAX + 1> own{};
  ::gethostname(own.data(), own.size() - 1);
  const auto first_label = [](const std::string& name) { return name.substr(0, name.find('.')); };
  return has_host(address) &&
         ::strcasecmp(first_label(address.host_and_port(true).host).c_str(), first_label(own.data()).c_str()) == 0;
}

os::SocketAddress await_address(const Address& address, os::Time deadline) {
  Resolver resolver(address.host_and_port(true));
  std::string failure;
  for (os::PollSet set;; set.sleep()) {
    if (const auto& found = resolver.addresses(failure); !found.empty()) return found.front();
    if (os::Clock::now() >= deadline) throw Error(Status::timed_out, "could not form the group in time: " + failure);
    set.reset(deadline);
    resolver.arm(set);
  }
}

/// The address from which this host reaches the first rank on another host, if there is one.
std::optional<os::SocketAddress> outward_address(std::span<const Address> addresses, os::Time deadline) {
  for (const Address& address : addresses) {
    if (!has_host(address)) continue;
    const os::SocketAddress there = await_address(address, deadline);
    // Connecting a datagram socket sends nothing, and picks a route.
    const os::Fd probe = os::open_socket(there.family(), SOCK_DGRAM);
    if (::connect(probe.get(), there.get(), there.size) != 0) continue;
    const os::SocketAddress here = os::SocketAddress::local_of(probe.get());
    if (!here.is_loopback() && here.with_port(there.port()).text() != there.text()) return here;
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> usable_addresses(std::span<const std::string> addresses, std::size_t rank, os::Time deadline) {
  const std::vector<Address> parsed(addresses.begin(), addresses.end());
  std::vector<std::string> usable(addresses.begin(), addresses.end());
  if (has_host(parsed[rank])) await_address(parsed[rank], deadline);

  std::optional<os::SocketAddress> outward;
  for (std::size_t index = 0; index < parsed.size(); ++index) {
    const Address& address = parsed[index];
    if (!names_this_host(address) || !await_address(address, deadline).is_loopback()) continue;
    if (!outward) outward = outward_address(parsed, deadline);
    if (!outward) break;
    const std::string& text = address.text();
    usable[index] = address.scheme() + "://" + outward->with_port(address.host_and_port(true).port).text() +
                    text.substr(std::min(text.find('?'), text.size()));
  }
  return usable;
}

}  // namespace hetcomm::detail
