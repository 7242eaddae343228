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
  explicit Membership(const Address& address) : text_(address.text()), address_(ip_address(address.name())) {
    if (!is_group(address_)) address.reject("a multicast group is in 224.0.0.0/4 or ff00::/8");
    std::optional<os::SocketAddress> local;
    if (const std::string text = address.parameter("local"); !text.empty()) local = ip_address(text);

    events_.reset(::rdma_create_event_channel());
    rdma_cm_id* id = nullptr;
    if (!events_ || ::rdma_create_id(events_.get(), &id, nullptr, RDMA_PS_UDP) != 0) {
      refuse(errno, "load the kernel module rdma_ucm");
    }
    id_.reset(id);
    const int patience = static_cast<int>(join_timeout.count());
    if (::rdma_resolve_addr(id, local ? local->get() : nullptr, address_.get(), patience) != 0) refuse(errno);
  }
  Membership(const Membership&) = delete;
  Membership& operator=(const Membership&) = delete;

  ~Membership() {
    if (attached_ != nullptr) ::ibv_detach_mcast(attached_, &group_.ah_attr.grh.dgid, group_.ah_attr.dlid);
  }

  [[nodiscard]] int events() const noexcept { return events_->fd; }

  /// Takes the event that is waiting. True once it has joined.
  bool take_event() {
    rdma_cm_event* received = nullptr;
    if (::rdma_get_cm_event(events_.get(), &received) != 0) refuse(errno);
    Owned<rdma_cm_event, ::rdma_ack_cm_event> event(received);
    if (event->event == RDMA_CM_EVENT_MULTICAST_JOIN) {
      group_ = event->param.ud;
      return true;
    }
    if (event->event != RDMA_CM_EVENT_ADDR_RESOLVED) refuse(std::abs(event->status));
    event.reset();
    if (::rdma_join_multicast(id_.get(), address_.get(), nullptr) != 0) refuse(errno);
    return false;
  }

  [[nodiscard]] const rdma_ud_param& group() const noexcept { return group_; }

  /// Names the port that has joined.
  void narrow(Settings& settings) const {
    settings.device = ::ibv_get_device_name(id_->verbs->device);
    settings.port = id_->port_num;
    settings.gid = group_.ah_attr.grh.sgid_index;
    // A group is in the partition of the interface through which it was joined.
    if (const std::uint16_t key = be16toh(id_->route.addr.addr.ibaddr.pkey); partition_of(key) != 0) {
      settings.partition_key = key;
    }
  }

  void attach(ibv_qp* pair) {
    if (const int error = ::ibv_attach_mcast(pair, &group_.ah_attr.grh.dgid, group_.ah_attr.dlid)) {
      throw_refusal("attach a queue pair to " + text_, error);
    }
    attached_ = pair;
  }

 private:
  [[noreturn]] void refuse(int error,
                           const char* cure = "give the IP address of an RDMA port with ?local=ADDRESS") const {
    throw Error(Status::failed, "cannot join " + text_ + ": " + std::generic_category().message(error) + "; " + cure);
  }

  std::string text_;
  os::SocketAddress address_;
  Owned<rdma_event_channel, ::rdma_destroy_event_channel> events_;
  Owned<rdma_cm_id, ::rdma_destroy_id> id_;
  rdma_ud_param group_{};
  ibv_qp* attached_ = nullptr;
};

/// Either kind of endpoint sends to the group. Only a member receives.
class Join final : public Dialer {
 public:
  Join(const Address& address, const Options& options, bool is_member)
      : peer_{is_member ? "" : address.text()}, options_(options), is_member_(is_member) {
    address.allow_parameters({"local", "mtu"});
    refuse_secret(address, options);
    capabilities_ = settle_capabilities("verbs+mcast",
                                        {{Feature::unreliable, Support::native},
                                         {Feature::multicast, Support::native},
                                         {Feature::messages, Support::native},
                                         {Feature::notes, Support::native}},
                                        options);
    settings_ = Settings(address);
    (void)Port::open(settings_);  // Its errors say more than librdmacm's.
    membership_ = std::make_shared<Membership>(address);
    last_failure = "could not join " + address.text() + " in time; check that a subnet manager runs";
  }

  /// Waits until `deadline` for the next step.
  bool step(os::Time deadline) {
    if (has_joined_ || !os::wait_for(membership_->events(), POLLIN, deadline)) return false;
    has_joined_ = membership_->take_event();
    return true;
  }
  bool advance() override { return step({}); }
  void arm(os::PollSet& set) const override { set.watch(membership_->events(), POLLIN); }
  [[nodiscard]] bool is_ready() const noexcept override { return has_joined_; }

  std::unique_ptr<Connection> take() override {
    membership_->narrow(settings_);
    const rdma_ud_param group = membership_->group();
    auto plain = std::make_shared<PlainQueues>(Port::open(settings_), settings_, IBV_QPT_UD, options_, group.qkey);
    QueuePair& pair = plain->queues.pair();
    pair.open();
    pair.aim(group.ah_attr, group.qp_num, group.qkey);
    if (is_member_) membership_->attach(pair.get());
    plain->attachment = std::move(membership_);
    return std::make_unique<Connection>(make_plain_channel(std::move(plain)), capabilities_, options_,
                                        Connection::Identity{peer_});
  }

 private:
  Peer peer_;
  Options options_;
  bool is_member_;
  bool has_joined_ = false;
  Capabilities capabilities_;
  Settings settings_;
  std::shared_ptr<Membership> membership_;
};

}  // namespace

std::unique_ptr<Acceptor> listen_to_group(const Address& address, const Options& options) {
  Join join(address, options, true);
  for (const os::Time deadline = os::deadline_after(join_timeout); !join.is_ready();) {
    if (!join.step(deadline)) throw Error(Status::timed_out, join.last_failure);
  }
  const auto connection = std::make_shared<std::unique_ptr<Connection>>(join.take());
  return std::make_unique<SoleAcceptor>(address.text(), [connection] { return std::move(*connection); });
}

std::unique_ptr<Dialer> connect_to_group(const Address& address, const Options& options, os::Time /*deadline*/) {
  return std::make_unique<Join>(address, options, false);
}

}  // namespace hetcomm::detail::verbs
