#include "transport/verbs/port.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if_arp.h>
#include <netpacket/packet.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstring>
#include <system_error>
#include <vector>

#include "os/system.hpp"

namespace hetcomm::detail::verbs {
namespace {

Gid gid_at(const void* bytes) {
  Gid gid;
  std::memcpy(gid.data(), bytes, gid.size());
  return gid;
}

/// RoCE makes a GID of each IP address of its interface.
std::optional<Gid> roce_gid(const sockaddr* address) {
  if (address == nullptr) return std::nullopt;
  if (address->sa_family == AF_INET6) return gid_at(&reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
  if (address->sa_family != AF_INET) return std::nullopt;
  Gid gid{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  std::memcpy(&gid[12], &reinterpret_cast<const sockaddr_in*>(address)->sin_addr, sizeof(in_addr));
  return gid;
}

/// The GID that a port has if `address` is its own. An IPoIB hardware address ends with that of its port (RFC 4391).
std::optional<Gid> gid_behind(const os::SocketAddress& address) {
  const std::optional<Gid> roce = roce_gid(address.get());
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return roce;
  const Owned<ifaddrs, ::freeifaddrs> list(first);
  std::string_view interface;
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    if (roce_gid(each->ifa_addr) == roce) interface = each->ifa_name;
  }
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr == nullptr || each->ifa_addr->sa_family != AF_PACKET || each->ifa_name != interface) continue;
    const auto* const link = reinterpret_cast<const sockaddr_ll*>(each->ifa_addr);
    if (link->sll_hatype == ARPHRD_INFINIBAND && link->sll_halen == 4 + sizeof(Gid)) {
      return gid_at(reinterpret_cast<const std::byte*>(link) + offsetof(sockaddr_ll, sll_addr) + 4);
    }
  }
  return roce;
}

/// Looks at every port that the settings allow, and remembers why the others will not do.
class Search {
 public:
  Search(const Settings& settings, std::optional<Gid> wanted) : settings_(settings), wanted_(wanted) {}

  void consider(ibv_device& device) {
    const std::string name = ::ibv_get_device_name(&device);
    if (device.transport_type != IBV_TRANSPORT_IB) {
      return object(Status::unsupported, name + " is neither InfiniBand nor RoCE; reach it with ofi://");
    }
    ibv_context* const context = ::ibv_open_device(&device);
    if (context == nullptr) {
      return object(Status::failed, "cannot open " + name + ": " + std::generic_category().message(errno) +
                                        "; check the rights to /dev/infiniband, and the limit on open files");
    }
    Port port{.context = {context, ::ibv_close_device}};
    if (const int error = ::ibv_query_device(context, &port.device)) throw_refusal("query " + name, error);
    if (settings_.port > port.device.phys_port_cnt) {
      return object(Status::invalid_argument, name + " has no port " + std::to_string(*settings_.port) +
                                                  "; choose one up to " + std::to_string(port.device.phys_port_cnt));
    }
    if (settings_.mode == IBV_QPT_UC && !port.has_uc()) {
      return object(Status::unsupported, name + " has no unreliable connections (UC); use mode=ud");
    }
    for (unsigned number = 1; number <= port.device.phys_port_cnt; ++number) {
      port.number = static_cast<std::uint8_t>(number);
      if (settings_.port.value_or(number) == number) consider(port);
    }
  }

  Port result() {
    if (!best_) throw Error(status_, objections_);
    // Two adapters may be on fabrics that do not meet. Those that carried the meeting itself are known to.
    if (settings_.automatic && best_->gid != wanted_) {
      throw Error(Status::unsupported, "no RDMA port has the address on which the peers met");
    }
    return *best_;
  }

 private:
  void consider(Port& port) {
    if (const int error = ::ibv_query_port(port.context.get(), port.number, &port.attributes)) {
      throw_refusal("query " + port.name(), error);
    }
    if (port.attributes.state != IBV_PORT_ACTIVE) {
      return object(Status::failed, port.name() + " is not active (" + ::ibv_port_state_str(port.attributes.state) +
                                        (port.is_ethernet() ? "); check the cable, and bring its interface up"
                                                            : "); check the cable, and that a subnet manager runs"));
    }
    port.mtu = settings_.mtu.value_or(port.attributes.active_mtu);
    if (port.mtu > port.attributes.active_mtu) {
      return object(Status::invalid_argument, "the MTU of " + port.name() + " is " +
                                                  std::to_string(bytes_of(port.attributes.active_mtu)) +
                                                  "; lower the mtu parameter, or leave it out");
    }
    if (!choose_partition(port)) return;

    std::string choices;
    bool found = false;
    // An address handle has one byte for the index.
    for (int index = 0; index < std::min(port.attributes.gid_tbl_len, UINT8_MAX + 1); ++index) {
      ibv_gid_entry entry{};
      if (::ibv_query_gid_ex(port.context.get(), port.number, index, &entry, 0) != 0) continue;
      port.gid_index = static_cast<std::uint8_t>(index);
      port.gid = gid_at(entry.gid.raw);
      choices += (choices.empty() ? "" : ", ") + std::to_string(index) + " (" + text_of(port.gid) + ")";
      if (settings_.gid.value_or(port.gid_index) != port.gid_index) continue;
      found = true;
      // RoCE v2 crosses routers and v1 does not; nor does a link-local address.
      const Merit merit{port.gid == wanted_, !port.is_ethernet(), entry.gid_type == IBV_GID_TYPE_ROCE_V2,
                        is_ipv4(port.gid), port.is_ethernet() && port.gid[0] != 0xfe};
      if (!best_ || merit > merit_) std::tie(best_, merit_) = std::pair(port, merit);
    }
    if (found) return;
    if (choices.empty()) return object(Status::failed, port.name() + " has no GID; give its interface an IP address");
    object(Status::invalid_argument, port.name() + " has no GID at index " + std::to_string(*settings_.gid) +
                                         "; leave the gid parameter out, or choose from " + choices);
  }

  /// The port's first, unless one is named. A port may be in that as a limited member and also as a full one.
  bool choose_partition(Port& port) {
    std::string choices;
    port.partition_index = port.partition_key = 0;
    for (std::uint16_t index = 0; index < port.attributes.pkey_tbl_len; ++index) {
      __be16 entry = 0;
      if (::ibv_query_pkey(port.context.get(), port.number, index, &entry) != 0) continue;
      const std::uint16_t key = be16toh(entry);
      if (partition_of(key) == 0) continue;
      choices += (choices.empty() ? "" : ", ") + key_text(key);
      if (partition_of(key) == partition_of(settings_.partition_key.value_or(key)) && key > port.partition_key) {
        std::tie(port.partition_index, port.partition_key) = std::pair(index, key);
      }
      if (!settings_.partition_key) break;
    }
    if (port.partition_key != 0 || !settings_.partition_key) return true;
    object(Status::invalid_argument, port.name() + " is not in the partition " + key_text(*settings_.partition_key) +
                                         "; leave the pkey parameter out, or choose from " + choices);
    return false;
  }

  void object(Status status, const std::string& why) {
    status_ = status;
    objections_ += (objections_.empty() ? "" : ". Also, ") + why;
  }

  using Merit = std::array<bool, 5>;
  const Settings& settings_;
  std::optional<Gid> wanted_;
  std::optional<Port> best_;
  Merit merit_{};
  Status status_ = Status::unsupported;
  std::string objections_;
};

}  // namespace

std::optional<std::uint64_t> lockable_bytes() noexcept {
  rlimit limit{};
  if (::getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  return limit.rlim_cur;
}

void throw_refusal(const std::string& action, int error) {
  // The kernel answers EPERM where the limit is zero.
  if (const auto limit = lockable_bytes(); limit && (error == ENOMEM || error == EPERM)) {
    throw Error(Status::failed, "cannot " + action + ": this process may lock only " + std::to_string(*limit / 1024) +
                                    " KiB in all; raise RLIMIT_MEMLOCK (`ulimit -l unlimited`, or memlock in "
                                    "/etc/security/limits.conf)");
  }
  if (error == EOPNOTSUPP) throw Error(Status::unsupported, "cannot " + action + ": the adapter lacks it");
  os::throw_error(action, error);
}

std::string text_of(const Gid& gid) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return ::inet_ntop(AF_INET6, gid.data(), text.data(), text.size());
}

bool is_ipv4(const Gid& gid) noexcept {
  constexpr std::array<std::uint8_t, 12> prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  return std::equal(prefix.begin(), prefix.end(), gid.begin());
}

Port Port::open(const Settings& settings, const std::optional<os::SocketAddress>& near) {
  os::require_free_descriptors(8, "open an RDMA device");
  // Before Linux 5.12, a fork would leave the adapter with the child's copy of registered pages.
  if (::ibv_is_fork_initialized() == IBV_FORK_DISABLED) ::ibv_fork_init();
  int count = 0;
  const Owned<ibv_device*, ::ibv_free_device_list> list(::ibv_get_device_list(&count));
  if (!list || count == 0) {
    throw Error(Status::unsupported,
                "this host has no RDMA device; load the adapter's driver and install ibverbs-providers "
                "(`ibv_devices` lists what works), or use tcp://");
  }
  Search search(settings, near ? gid_behind(*near) : std::nullopt);
  std::string names;
  bool found = false;
  for (ibv_device* device : std::span(list.get(), count)) {
    const std::string name = ::ibv_get_device_name(device);
    names += (names.empty() ? "" : ", ") + name;
    if (!settings.device.empty() && name != settings.device) continue;
    found = true;
    search.consider(*device);
  }
  if (!found)
    throw Error(Status::invalid_argument, "there is no RDMA device '" + settings.device + "'; choose from " + names);
  return search.result();
}

bool Port::has_uc() const {
  const Owned<ibv_pd, ::ibv_dealloc_pd> domain(::ibv_alloc_pd(context.get()));
  const Owned<ibv_cq, ::ibv_destroy_cq> queue(::ibv_create_cq(context.get(), 2, nullptr, nullptr, 0));
  if (!domain || !queue) return true;  // Set-up will meet the same shortage, and name it.
  ibv_qp_init_attr least{.send_cq = queue.get(), .recv_cq = queue.get(), .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_UC};
  const Owned<ibv_qp, ::ibv_destroy_qp> pair(::ibv_create_qp(domain.get(), &least));
  return pair || errno == ENOMEM || errno == EPERM;
}

std::string Port::name() const {
  return "port " + std::to_string(number) + " of " + ::ibv_get_device_name(context->device);
}

}  // namespace hetcomm::detail::verbs
