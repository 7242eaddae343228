#include <vector>

#include "core/transport.hpp"
#include "transport/auto/auto.hpp"
#include "transport/raw/raw.hpp"
#include "transport/shm/shm.hpp"
#include "transport/tcp/tcp.hpp"
#include "transport/udp/udp.hpp"

namespace hetcomm::detail {
namespace {

std::vector<const Transport*>& transports() {
  static std::vector<const Transport*> list{
      &thread_transport, &shm_transport,     &tcp_transport,     &udp_transport,
      &auto_transport,   &raw_tcp_transport, &raw_udp_transport, &multicast_transport,
  };
  return list;
}

}  // namespace

const Transport& find_transport(const Address& address) {
  std::string choices;
  for (const Transport* transport : transports()) {
    if (transport->scheme == address.scheme()) return *transport;
    choices += (choices.empty() ? "" : ", ") + std::string(transport->scheme);
  }
  address.reject("there is no transport '" + address.scheme() + "'; choose from " + choices);
}

void register_transport(const Transport& transport) { transports().push_back(&transport); }

}  // namespace hetcomm::detail
