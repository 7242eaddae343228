// The listener has a second door, for shared memory, named after its TCP address. Such names and such addresses both
// belong to one network namespace, so a connector whose TCP peer is itself finds the right door by that name.
#include "transport/auto/auto.hpp"

#include "transport/ip/meeting.hpp"
#include "transport/shm/shm.hpp"
#include "transport/tcp/tcp.hpp"

namespace hetcomm::detail {
namespace {

/// TCP, unless both sides can offer verbs. TCP's own offer is blank, so a tcp:// peer is one that cannot.
class NetworkProtocol final : public ChannelFactory {
 public:
  [[nodiscard]] Capabilities capabilities(const Options& options) const override {
    return tcp_protocol().capabilities(options);
  }
  [[nodiscard]] std::size_t links(Delivery delivery) const override { return tcp_protocol().links(delivery); }

  [[nodiscard]] Completion begin(Side side, const Options& options, int first_link, Offer& mine) const override {
    Completion tcp = tcp_protocol().begin(side, options, first_link, mine);
    Completion verbs = try_verbs(side, options, first_link, mine);
    if (!verbs) return tcp;
    return [tcp = std::move(tcp), verbs = std::move(verbs)](Offer theirs, std::vector<os::Fd> links) {
      const bool offered = theirs.data != Offer().data;
      return (offered ? verbs : tcp)(std::move(theirs), std::move(links));
    };
  }

 private:
  static Completion try_verbs(Side side, const Options& options, int first_link, Offer& mine) {
    // Not every adapter has UC, and UD's short messages would trip a program that was written for the others.
    if (options.delivery != Delivery::reliable) return nullptr;
    try {
      return find_transport(Address("verbs://")).automatic().begin(side, options, first_link, mine);
    } catch (const Error&) {
      return nullptr;
    }
  }
};

const ChannelFactory& network_protocol() {
  static const NetworkProtocol protocol;
  return protocol;
}

os::SocketAddress local_door(const os::SocketAddress& tcp) {
  return os::SocketAddress::abstract("hetcomm/auto/" + tcp.text());
}

bool is_on_this_host(const os::SocketAddress& address) {
  const os::SocketAddress any_port = address.with_port(0);
  return ::bind(os::open_socket(address.family(), SOCK_DGRAM).get(), any_port.get(), any_port.size) == 0;
}

std::unique_ptr<Acceptor> listen(const Address& address, const Options& options) {
  address.allow_parameters({});
  os::Fd tcp = bind_address(address, SOCK_STREAM);
  std::string bound = bound_address(address, tcp);
  std::vector<Door> doors;
  doors.push_back({os::bind_socket(local_door(os::SocketAddress::local_of(tcp.get())), SOCK_STREAM, address.text()),
                   &shm_protocol()});
  doors.push_back({std::move(tcp), &network_protocol()});
  // In this order, whoever gets through the second door would have found the first open.
  for (const Door& door : doors) os::start_listening(door.socket);
  return accept_at(std::move(doors), std::move(bound), options);
}

Contact dial(const std::vector<os::SocketAddress>& targets, os::Time deadline) {
  os::Fd tcp = dial_any(targets, deadline);
  if (!tcp) return {};
  if (const os::SocketAddress peer = os::SocketAddress::peer_of(tcp.get()); is_on_this_host(peer)) {
    for (const os::SocketAddress& bound : {peer, os::SocketAddress::wildcard(peer.family(), peer.port())}) {
      os::Fd local = os::connect_stream(local_door(bound), deadline);
      // Whether another user's listener would admit this one is not known, and TCP is sure to.
      if (local && is_same_user(local.get())) return {std::move(local), &shm_protocol()};
    }
  }
  return {std::move(tcp), &network_protocol()};
}

std::unique_ptr<Connection> connect(const Address& address, const Options& options, os::Time deadline) {
  address.allow_parameters({});
  (void)shm_protocol().capabilities(options);  // What shared memory lacks, TCP lacks too.
  const std::vector<os::SocketAddress> targets = resolve(address, false);
  return connect_by([&] { return dial(targets, deadline); }, address, options, deadline);
}

}  // namespace

const Transport auto_transport{"auto", listen, connect};

}  // namespace hetcomm::detail
