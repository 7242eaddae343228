// verbs+raw://: a queue pair to a peer that runs plain verbs.
//
// Each side needs the other's details before it can connect, so there are two steps. A Listener makes the queue pair,
// and its address holds the details. `connect`, with the same name and the peer's details, completes it.
#include "transport/raw/raw.hpp"

#include <arpa/inet.h>

#include <map>
#include <mutex>

#include "base/internals.hpp"
#include "transport/verbs/plain_channel.hpp"
#include "transport/verbs/verbs.hpp"

namespace hetcomm::detail::verbs {
namespace {

constexpr std::uint32_t most_24_bits = 0xff'ffff;

Capabilities capabilities_of(ibv_qp_type type, const Address& address, const Options& options) {
  refuse_secret(address, options);
  return settle_capabilities("verbs+raw",
                             {{type == IBV_QPT_RC ? Feature::reliable : Feature::unreliable, Support::native},
                              {Feature::messages, Support::native},
                              {Feature::notes, Support::native}},
                             options);
}

/// The listed buffers, which the peer reaches with the keys that the address gives.
struct Offered {
  std::vector<Buffer> buffers;
  std::vector<Keys> registrations;
};

class RawAcceptor;
std::mutex unconnected_mutex;
std::map<std::string, RawAcceptor*> unconnected;

class RawAcceptor final : public Acceptor {
 public:
  RawAcceptor(const Address& address, const Options& options) : name_(address.name()) {
    address.allow_parameters({"mode", "device", "port", "gid", "mtu", "sl", "tclass", "pkey", "ack_timeout",
                              "relaxed_ordering", "message", "qkey"});
    Settings settings(address);
    // A third party cannot be asked to take another.
    const ibv_qp_type type = settings.mode.emplace(settings.type(options.delivery));
    capabilities_ = capabilities_of(type, address, options);
    options_ = options;
    plain_ = std::make_shared<PlainQueues>(Port::open(settings), settings, type, options,
                                           number_in(address, "qkey", 0, INT32_MAX));
    describe();
    const std::scoped_lock lock(unconnected_mutex);
    if (!unconnected.emplace(name_, this).second) {
      throw Error(Status::busy,
                  "this process already has a listener on verbs+raw://" + name_ + "; choose another name");
    }
  }

  ~RawAcceptor() override {
    const std::scoped_lock lock(unconnected_mutex);
    unconnected.erase(name_);
  }

  [[nodiscard]] std::string address() const override { return address_; }

  /// Datagrams can be received without knowing from whom.
  [[nodiscard]] bool is_ready() const noexcept override {
    const std::scoped_lock lock(unconnected_mutex);
    return plain_ && plain_->queues.pair().type() == IBV_QPT_UD;
  }

  void expect_peer() const override {
    const std::scoped_lock lock(unconnected_mutex);
    if (pair().type() == IBV_QPT_UD) return;
    throw Error(Status::invalid_argument, "only mode=ud can accept; connect to verbs+raw://" + name_ +
                                              "?qpn=N&psn=N&dgid=GID, with the peer's details");
  }

  std::unique_ptr<Connection> take() override {
    const std::scoped_lock lock(unconnected_mutex);
    pair().open();
    return hand_over(options_, {});
  }

  /// The caller holds the lock.
  std::unique_ptr<Connection> connect(const Address& address, const Options& options) {
    capabilities_ = capabilities_of(pair().type(), address, options);
    pair().connect(peer_in(address), options.peer_timeout, Unready::is_retried);
    return hand_over(options, {address.text()});
  }

 private:
  [[nodiscard]] QueuePair& pair() const {
    if (owner_ != ::getpid()) {
      throw Error(Status::failed, "this process is a forked child, and the queue pair of verbs+raw://" + name_ +
                                      " is its parent's; listen again in the child, under another name");
    }
    if (!plain_)
      throw Error(Status::busy, "verbs+raw://" + name_ + " has one queue pair, and it is in use; listen again");
    return plain_->queues.pair();
  }

  void describe() {
    const PairAddress& pair_address = pair().pair_address();
    address_ = "verbs+raw://" + name_ + "?qpn=" + std::to_string(pair_address.number) +
               "&psn=" + std::to_string(pair_address.first_packet) + "&dgid=" + text_of(pair_address.gid) +
               "&lid=" + std::to_string(pair_address.lid) + "&mtu=" + std::to_string(bytes_of(pair().port().mtu));
    if (pair().type() == IBV_QPT_UD) address_ += "&qkey=" + std::to_string(pair_address.key);

    const auto offered = std::make_shared<Offered>();
    plain_->attachment = offered;
    for (std::size_t index = 0; index < options_.buffers.size(); ++index) {
      const auto& [buffer, access] = options_.buffers[index];
      if (access == Access::none || buffer.size() == 0) continue;
      offered->buffers.push_back(buffer);
      const Region& region = *Internals::region(buffer);
      const ibv_mr& keys =
          *offered->registrations.emplace_back(pair().enroll({region.address(), region.size()}, access));
      address_ += "&addr" + std::to_string(index) + "=" + std::to_string(address_of(region.address())) + "&rkey" +
                  std::to_string(index) + "=" + std::to_string(keys.rkey);
    }
  }

  PairAddress peer_in(const Address& address) {
    const PairAddress& mine = pair().pair_address();
    const auto number = number_in(address, "qpn", 1, most_24_bits);
    const auto lid = number_in(address, "lid", 0, UINT16_MAX);
    std::string gid = address.parameter("dgid");
    if (!number) address.reject("it needs qpn, the number of the peer's queue pair");
    if (mine.ethernet == 0 && !lid) address.reject("on InfiniBand it needs lid, that of the peer's port");
    if (mine.global != 0 && gid.empty()) address.reject("it needs dgid, the GID or IP address of the peer's port");

    PairAddress peer = mine;
    peer.partition_key = 0;  // It is not known.
    peer.number = *number;
    peer.first_packet = number_in(address, "psn", 0, most_24_bits).value_or(0);
    peer.key = number_in(address, "qkey", 0, INT32_MAX).value_or(mine.key);
    peer.lid = static_cast<std::uint16_t>(lid.value_or(0));
    peer.mtu = static_cast<std::uint8_t>(mtu_in(address).value_or(pair().port().mtu));
    if (!gid.empty() && gid.find(':') == std::string::npos) gid = "::ffff:" + gid;
    if (!gid.empty() && ::inet_pton(AF_INET6, gid.c_str(), peer.gid.data()) != 1) {
      address.reject("dgid must be written as an IPv4 or IPv6 address");
    }
    if (pair().type() == IBV_QPT_UD) {
      plain_->longest = std::min(plain_->longest, bytes_of(static_cast<ibv_mtu>(peer.mtu)));
    }
    return peer;
  }

  std::unique_ptr<Connection> hand_over(const Options& options, Peer peer) {
    return std::make_unique<Connection>(make_plain_channel(std::move(plain_)), capabilities_, options,
                                        Connection::Identity{std::move(peer)});
  }

  pid_t owner_ = ::getpid();
  std::string name_;
  std::string address_;
  Options options_;
  Capabilities capabilities_;
  std::shared_ptr<PlainQueues> plain_;
};

}  // namespace

std::unique_ptr<Acceptor> listen_raw(const Address& address, const Options& options) {
  return std::make_unique<RawAcceptor>(address, options);
}

std::unique_ptr<Dialer> connect_raw(const Address& address, const Options& options, os::Time /*deadline*/) {
  address.allow_parameters({"qpn", "psn", "dgid", "lid", "mtu", "qkey"});
  const std::scoped_lock lock(unconnected_mutex);
  const auto found = unconnected.find(address.name());
  if (found == unconnected.end()) {
    address.reject("first make a Listener on verbs+raw://" + address.name() + ", and give its address to the peer");
  }
  return already_connected(found->second->connect(address, options));
}

}  // namespace hetcomm::detail::verbs
