// Any offers for udp and for libfabric's providers. The connection is refused or goes on, and a message that arrives is
// the one that was sent. On the shm provider, the peer then dies with anything in its outbox.
//
// An offer can name any address, so this runs in a network and a /dev/shm of its own.
#include <net/if.h>
#include <sys/ioctl.h>

#include "tests/fuzz/offers.hpp"
#include "tests/os/namespaces.hpp"
#include "transport/udp/udp.hpp"

#ifdef HAS_OFI
#include "base/wire.hpp"
#include "os/module.hpp"
#include "transport/ofi/ofi_driver.hpp"
#endif

namespace hetcomm::detail {
namespace {

using fuzz::Offers;
constexpr Timeout no_wait = std::chrono::seconds(0);
constexpr Timeout patience = std::chrono::seconds(20);

struct Ends {
  ~Ends() {
    for (Endpoint* end : {&listener, &connector}) end->abort();
  }
  Endpoint listener, connector;
};

/// Garbled offers get only a few turns. Throws Error.
Ends join(Offers& offers, bool is_garbled) {
  auto listener = offers.complete(Offers::listener);
  auto connector = offers.complete(Offers::connector);
  for (int turn = 0; !connector->establish(); ++turn) {
    listener->establish();
    if (is_garbled && turn == 200) throw Error(Status::disconnected, "no answer");
  }
  return {offers.endpoint_on(std::move(listener)), offers.endpoint_on(std::move(connector))};
}

void pass_message(Endpoint& from, Endpoint& to, bool is_garbled) {
  const std::vector<std::byte> sent(200, std::byte{7});
  std::vector<std::byte> received(sent.size());
  (void)from.send(sent, no_wait);
  const Result result = to.recv(received, is_garbled ? no_wait : patience);
  fuzz::check(result ? received == sent : is_garbled);
}

void meet(const Transport& transport, const std::string& address, Delivery delivery, fuzz::Input& input) {
  Offers offers(transport, address, delivery);
  const bool is_garbled = offers.garble(input);
  try {
    Ends ends = join(offers, is_garbled);
    pass_message(ends.listener, ends.connector, is_garbled);
    pass_message(ends.connector, ends.listener, is_garbled);
  } catch (const Error& error) {
    fuzz::check(is_garbled && (error.status() == Status::disconnected || error.status() == Status::invalid_argument));
  }
}

#ifdef HAS_OFI
std::string shm_file_of(const Offer& offer) {
  const std::string name = decode<ofi::Parameters>(offer.data).name.data();
  return name.substr(name.rfind('/') + 1);
}

void die_holding_the_lock(fuzz::Input& input) {
  Offers offers(hetcomm_module.transports.front(), "ofi://?provider=shm", Delivery::reliable);
  ofi::ShmLock lock(shm_file_of(offers.made[Offers::connector]), shm_file_of(offers.made[Offers::listener]));
  const int lifeline = offers.link(Offers::connector);
  Ends ends = join(offers, false);
  const std::vector<std::byte> sent(std::size_t{input.value<std::uint8_t>()} * 64);
  for (int count = input.value<std::uint8_t>() % 8; count != 0; --count) (void)ends.connector.send(sent, no_wait);

  fuzz::check(lock.try_lock());
  ofi::Outbox& outbox = lock.own_outbox();
  outbox.sent += input.value<std::uint64_t>();
  while (!input.empty()) {
    ofi::Outbox::Packet& packet = outbox.at(input.value<std::uint8_t>());
    packet.size ^= input.value<std::uint32_t>();
    for (std::size_t at = 0; at < 24; ++at) packet.bytes.at(at) ^= input.value<std::byte>();
  }
  ::shutdown(lifeline, SHUT_RDWR);

  std::vector<std::byte> received(sent.size());
  Status status = Status::ok;
  while (status == Status::ok || status == Status::truncated) status = ends.listener.recv(received, patience).status;
  fuzz::check(status == Status::disconnected || status == Status::failed);
}

bool try_libfabric(std::uint8_t choice, fuzz::Input& input) {
  constexpr std::array providers{"tcp", "shm", "udp"};
  if (choice > providers.size()) return false;
  if (choice == providers.size()) {
    die_holding_the_lock(input);
  } else {
    meet(hetcomm_module.transports.front(), std::string("ofi://?provider=") + providers.at(choice),
         choice < 2 ? Delivery::reliable : Delivery::unreliable, input);
  }
  return true;
}
#else
bool try_libfabric(std::uint8_t /*choice*/, fuzz::Input& /*input*/) { return false; }
#endif

}  // namespace
}  // namespace hetcomm::detail

// Its tcp provider loses 376 bytes when an endpoint is closed while a connection to it is half made.
// NOLINTNEXTLINE(*-reserved-identifier,readability-identifier-naming)
extern "C" __attribute__((visibility("default"))) const char* __lsan_default_suppressions() {
  return "leak:libfabric.so";
}

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  if (!hetcomm::test::mount_shared_memory(std::size_t{64} << 30) || ::unshare(CLONE_NEWNET) != 0) {
    std::puts("not available: user namespaces");
    std::exit(77);
  }
  ifreq loopback{.ifr_ifrn = {"lo"}, .ifr_ifru = {.ifru_flags = IFF_UP}};
  hetcomm::fuzz::check(::ioctl(hetcomm::os::open_socket(AF_INET, SOCK_DGRAM).get(), SIOCSIFFLAGS, &loopback) == 0);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace hetcomm::detail;
  hetcomm::fuzz::Input input(data, size);
  if (!try_libfabric(input.value<std::uint8_t>() % 8, input)) {
    meet(udp_transport, "udp://", hetcomm::Delivery::unreliable, input);
  }
  return 0;
}
