#include <vector>

#include "base/choices.hpp"
#include "handshake/transport.hpp"
#include "os/module.hpp"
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

// Each line is {scheme, module, the package that it needs to run, the one that it needs to be built}.
const std::initializer_list<ModuleScheme> module_schemes{
    // clang-format off
    {"verbs", "verbs", "libibverbs1 and librdmacm1", "libibverbs-dev and librdmacm-dev"},
    {"verbs+raw", "verbs", "libibverbs1 and librdmacm1", "libibverbs-dev and librdmacm-dev"},
    {"verbs+mcast", "verbs", "libibverbs1 and librdmacm1", "libibverbs-dev and librdmacm-dev"},
    {"tls", "tls", "libssl3", "libssl-dev"},
    {"ofi", "ofi", "libfabric1", "libfabric-dev"},
    // clang-format on
};

}  // namespace

const Transport& find_transport(const Address& address) {
  std::vector<std::string_view> choices;
  for (const Transport* transport : transports()) {
    if (transport->scheme == address.scheme()) return *transport;
    choices.push_back(transport->scheme);
  }
  for (const ModuleScheme& entry : module_schemes) {
    if (entry.scheme == address.scheme())
      return load_item(entry, address.scheme() + "://", &Module::transports, &Transport::scheme);
    choices.push_back(entry.scheme);
  }
  address.reject("there is no transport '" + address.scheme() + "'; choose from " + list_choices(choices));
}

void register_transport(const Transport& transport) { transports().push_back(&transport); }

}  // namespace hetcomm::detail
