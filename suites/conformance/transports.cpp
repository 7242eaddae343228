// One line for each transport instantiates the whole suite on it.
#include <array>

#include "support/catalog.hpp"

namespace hetcomm::conformance {
namespace {

[[maybe_unused]] const std::array added{
    add_transport({"thread", "hetcomm/thread", "thread://*", threads, "thread"}),
    add_transport({"shm", "hetcomm/shm", "shm://*", local_processes, "shm"}),
    add_transport({"tcp", "hetcomm/tcp", "tcp://127.0.0.1:0", network | kernel_sockets | plain_tcp, "tcp"}),
    add_transport({"tcp6", "hetcomm/tcp", "tcp://[::1]:0", network, "tcp"}),
    add_transport({"tls", "hetcomm/tls", "tls://127.0.0.1:0", network | kernel_sockets | encrypted, "tls"}),
    add_transport({"udp", "hetcomm/udp", "udp://127.0.0.1:0", network | kernel_sockets, "udp"}),
    add_transport({"udp6", "hetcomm/udp", "udp://[::1]:0", network | kernel_sockets, "udp"}),
    add_transport({"auto", "hetcomm/auto", "auto://127.0.0.1:0", local_processes | automatic, "shm"}),
    add_transport({"tcp+raw", "hetcomm/tcp+raw", "tcp+raw://127.0.0.1:0", raw_stream, "tcp+raw"}),
    add_transport({"tcp6+raw", "hetcomm/tcp+raw", "tcp+raw://[::1]:0", raw_stream, "tcp+raw"}),
    add_transport({"udp+raw", "hetcomm/udp+raw", "udp+raw://127.0.0.1:0", raw_datagrams, "udp+raw"}),
    add_transport({"udp6+raw", "hetcomm/udp+raw", "udp+raw://[::1]:0", raw_datagrams, "udp+raw"}),
    add_transport({"verbs", "hetcomm/verbs", "verbs://127.0.0.1:0?mode=rc", network, "verbs"}),
    add_transport({"verbs-uc", "hetcomm/verbs-uc", "verbs://127.0.0.1:0?mode=uc", network, "verbs-uc"}),
    add_transport({"verbs-ud", "hetcomm/verbs-ud", "verbs://127.0.0.1:0?mode=ud", network, "verbs-ud"}),
    // These two are used only inside a network namespace, where the checks make the interface.
    add_transport({"mcast", "hetcomm/mcast", "mcast://239.255.7.7:4700?interface=near", raw_multicast, "mcast"}),
    add_transport({"mcast6", "hetcomm/mcast", "mcast://[ff15::77]:4700?interface=near", raw_multicast, "mcast"}),
};

}  // namespace
}  // namespace hetcomm::conformance
