#include "hosts/addresses.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <array>
#include <bit>
#include <charconv>
#include <fstream>
#include <set>
#include <span>

#include <fmt/format.h>

#include "base/values.hpp"
#include "contenders/posix.hpp"

namespace hetbench {
namespace {

using protocol::NetworkAddress;

/// The subnet of `bits` leading bits that holds `address`, as text. Empty if that is no address.
std::string subnet_of(const std::string& address, unsigned bits) {
  const int family = address.find(':') == std::string::npos ? AF_INET : AF_INET6;
  std::array<std::uint8_t, 16> bytes{};
  if (inet_pton(family, address.c_str(), bytes.data()) != 1) return {};
  for (unsigned bit = bits; bit < 128; ++bit) bytes[bit / 8] &= static_cast<std::uint8_t>(~(0x80U >> bit % 8));
  std::array<char, INET6_ADDRSTRLEN> text{};
  return fmt::format("{}/{}", inet_ntop(family, bytes.data(), text.data(), text.size()), bits);
}

std::span<const std::uint8_t> bytes_of(const sockaddr* address) {
  if (address->sa_family == AF_INET6) return reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr.s6_addr;
  return {reinterpret_cast<const std::uint8_t*>(&reinterpret_cast<const sockaddr_in*>(address)->sin_addr), 4};
}

long megabits_of(const std::string& interface) {
  long speed = 0;
  std::ifstream("/sys/class/net/" + interface + "/speed") >> speed;
  return std::max(speed, 0L);
}

bool matches(const NetworkAddress& own, const std::string& wanted) {
  const std::size_t slash = wanted.find('/');
  if (slash == std::string::npos)
    return own.interface == wanted || subnet_of(own.address, 128) == subnet_of(wanted, 128);
  const auto bits =
      static_cast<unsigned>(std::min<std::uint64_t>(parse_whole("--interface", wanted.substr(slash + 1)), 128));
  return subnet_of(own.address, bits) == subnet_of(wanted.substr(0, slash), bits);
}

/// The networks that have each address. One that several have, such as loopback or a container bridge, leads nowhere.
using Owners = std::map<std::string, std::set<std::string>>;

std::string shared_subnet(const std::vector<Host>& hosts, const Owners& owners) {
  for (const NetworkAddress& candidate : hosts.front().survey.addresses) {
    const auto in_it = [&](const NetworkAddress& own) {
      return own.subnet == candidate.subnet && owners.at(own.address).size() == 1;
    };
    if (std::ranges::all_of(hosts,
                            [&](const Host& host) { return std::ranges::any_of(host.survey.addresses, in_it); })) {
      return candidate.subnet;
    }
  }
  return {};
}

}  // namespace

std::vector<NetworkAddress> own_addresses() {
  ifaddrs* first = nullptr;
  checked(getifaddrs(&first), "getifaddrs");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  std::vector<NetworkAddress> all;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const int family = entry->ifa_addr == nullptr ? AF_UNSPEC : entry->ifa_addr->sa_family;
    if ((family != AF_INET && family != AF_INET6) || (entry->ifa_flags & IFF_UP) == 0) continue;
    std::array<char, INET6_ADDRSTRLEN> text{};
    const std::string address = inet_ntop(family, bytes_of(entry->ifa_addr).data(), text.data(), text.size());
    unsigned bits = 0;
    for (const std::uint8_t byte : bytes_of(entry->ifa_netmask)) bits += std::popcount(byte);
    if (!address.starts_with("fe80:")) all.push_back({entry->ifa_name, address, subnet_of(address, bits)});
  }
  std::ranges::stable_sort(all, {}, [](const NetworkAddress& one) {
    return std::pair(-megabits_of(one.interface), one.address.find(':') != std::string::npos);
  });
  return all;
}

void choose_addresses(std::vector<Host>& hosts, const std::vector<std::string>& wanted) {
  Owners owners;
  std::set<std::string> networks;
  for (const Host& host : hosts) {
    networks.insert(host.survey.network);
    for (const NetworkAddress& own : host.survey.addresses) owners[own.address].insert(host.survey.network);
  }
  const std::string by_default = networks.size() == 1 ? "127.0.0.1" : shared_subnet(hosts, owners);
  for (std::size_t at = 0; at < hosts.size(); ++at) {
    Host& host = hosts[at];
    const std::string choice = wanted.empty() ? by_default : std::string(trim(wanted[at % wanted.size()]));
    const auto found = std::ranges::find_if(host.survey.addresses, [&](const NetworkAddress& own) {
      const bool leads_here = owners.at(own.address).size() == 1 && (own.interface != "lo" || networks.size() == 1);
      return leads_here && (choice.empty() || matches(own, choice));
    });
    if (found == host.survey.addresses.end()) {
      std::vector<std::string> has;
      has.reserve(host.survey.addresses.size());
      for (const NetworkAddress& own : host.survey.addresses) has.push_back(own.address + " on " + own.interface);
      throw std::runtime_error(
          fmt::format("cannot use host {}: it has no address of its own{}, among {}; see --interface", host.remote.host,
                      choice.empty() ? "" : " for '" + choice + "'", fmt::join(has, ", ")));
    }
    std::tie(host.remote.address, host.remote.interface) = std::tie(found->address, found->interface);
  }
}

}  // namespace hetbench
