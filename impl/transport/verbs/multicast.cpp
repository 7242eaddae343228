// verbs+mcast://: unreliable datagrams to a group. librdmacm tells the fabric of the join: the subnet administrator on
// InfiniBand, and IGMP or MLD on Ethernet.
#include <rdma/rdma_cma.h>

#include <system_error>

#include "transport/raw/raw.hpp"
#include "transport/verbs/plain_channel.hpp"
#include "transport/verbs/verbs.hpp"

namespace hetcomm::detail::verbs {
namespace {

constexpr std::chrono::milliseconds join_timeout(10'000);

os::SocketAddress ip_address(std::string text) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  return os::SocketAddress::resolve(text, 0).front();
}

bool is_group(const os::SocketAddress& address) {
  if (address.family() == AF_INET6) {
    return IN6_IS_ADDR_MULTICAST(&reinterpret_cast<const sockaddr_in6&>(address.storage).sin6_addr);
  }
  return IN_MULTICAST(ntohl(reinterpret_cast<const sockaddr_in&>(address.storage).sin_addr.s_addr));
}

/// A place in a group, which is given up on destruction.
class Membership {
 public:
  Membership(const Address& address, os::Time deadline) : text_(address.text()), deadline_(deadline) {
    os::SocketAddress group = ip_address(address.name());
    if (!is_group(group)) address.reject("a multicast group is in 224.0.0.0/4 or ff00::/8");
    std::optional<os::SocketAddress> local;
    if (const std::string text = address.parameter("local"); !text.empty()) local = ip_address(text);

    events_.reset(::rdma_create_event_channel());
    rdma_cm_id* id = nullptr;
    if (!events_ || ::rdma_create_id(events_.get(), &id, nullptr, RDMA_PS_UDP) != 0) {
      refuse(errno, "load the kernel module rdma_ucm");
    }
    id_.reset(id);
    if (::rdma_resolve_addr(id, local ? local->get() : nullptr, group.get(), static_cast<int>(join_timeout.count())) !=
        0) {
      refuse(errno);
    }
    await(RDMA_CM_EVENT_ADDR_RESOLVED);
    if (::rdma_join_multicast(id, group.get(), nullptr) != 0) refuse(errno);
    group_ = await(RDMA_CM_EVENT_MULTICAST_JOIN);
  }
  Membership(const Membership&) = delete;
  Membership& operator=(const Membership&) = delete;

  ~Membership() {
    if (attached_ != nullptr) ::ibv_detach_mcast(attached_, &group_.ah_attr.grh.dgid, group_.ah_attr.dlid);
  }

  [[nodiscard]] const rdma_ud_param& group() const noexcept { return group_; }

  /// Names the port that has joined.
  void narrow(Settings& settings) const {
    settings.device = ::ibv_get_device_name(id_->verbs->device);
    settings.port = id_->port_num;
    settings.gid = group_.ah_attr.grh.sgid_index;
  }

  void attach(ibv_qp* pair) {
    if (const int error = ::ibv_attach_mcast(pair, &group_.ah_attr.grh.dgid, group_.ah_attr.dlid)) {
      throw_refusal("attach a queue pair to " + text_, error);
    }
    attached_ = pair;
  }

 private:
  rdma_ud_param await(rdma_cm_event_type wanted) {
    if (!os::wait_for(events_->fd, POLLIN, deadline_)) {
      throw Error(Status::timed_out, "could not join " + text_ + " in time; check that a subnet manager runs");
    }
    rdma_cm_event* received = nullptr;
    if (::rdma_get_cm_event(events_.get(), &received) != 0) refuse(errno);
    const Owned<rdma_cm_event, ::rdma_ack_cm_event> event(received);
    if (event->event != wanted) refuse(std::abs(event->status));
    return event->param.ud;
  }

  [[noreturn]] void refuse(int error,
                           const char* cure = "give the IP address of an RDMA port with ?local=ADDRESS") const {
    throw Error(Status::failed, "cannot join " + text_ + ": " + std::generic_category().message(error) + "; " + cure);
  }

  std::string text_;
  os::Time deadline_;
  Owned<rdma_event_channel, ::rdma_destroy_event_channel> events_;
  Owned<rdma_cm_id, ::rdma_destroy_id> id_;
  rdma_ud_param group_{};
  ibv_qp* attached_ = nullptr;
};

/// Either kind of endpoint sends to the group. Only a member receives.
std::shared_ptr<EndpointState> join(const Address& address, const Options& options, bool member, os::Time deadline) {
  address.allow_parameters({"local", "mtu"});
  refuse_secret(address, options);
  const Capabilities capabilities = settle_capabilities("verbs+mcast",
                                                        {{Feature::unreliable, Support::native},
                                                         {Feature::multicast, Support::native},
                                                         {Feature::messages, Support::native},
                                                         {Feature::notes, Support::native}},
                                                        options);
  Settings settings(address);
  (void)Port::open(settings);  // Its errors say more than librdmacm's.
  auto membership = std::make_shared<Membership>(address, deadline);
  membership->narrow(settings);
  const rdma_ud_param group = membership->group();

  auto plain = std::make_shared<PlainQueues>(Port::open(settings), settings, IBV_QPT_UD, options, group.qkey);
  QueuePair& pair = plain->queues.pair();
  pair.open();
  pair.aim(group.ah_attr, group.qp_num, group.qkey);
  if (member) membership->attach(pair.get());
  plain->attachment = std::move(membership);
  return std::make_shared<EndpointState>(make_plain_channel(std::move(plain)), capabilities, options);
}

}  // namespace

std::unique_ptr<Acceptor> listen_to_group(const Address& address, const Options& options) {
  return std::make_unique<SoleAcceptor>(
      address.text(), [endpoint = join(address, options, true, os::deadline_after(join_timeout))] { return endpoint; });
}

std::shared_ptr<EndpointState> connect_to_group(const Address& address, const Options& options, os::Time deadline) {
  return join(address, options, false, deadline);
}

}  // namespace hetcomm::detail::verbs
