// Any bytes at each stage of the listener's handshake, or the connector's. The input chooses how far the peer behaves,
// since no fuzzer would guess a proof. Only a peer that proved the secret may become a connection.
#include "handshake/messages.hpp"
#include "tests/fuzz/input.hpp"
#include "transport/udp/datagram_channel.hpp"

namespace hetcomm::detail {
namespace {

class PlainFactory final : public ChannelFactory {
 public:
  [[nodiscard]] Capabilities capabilities(const Options& options) const override {
    return settle_capabilities("fuzz", {{Feature::reliable, Support::native}, {Feature::one_sided, Support::native}},
                               options);
  }
  [[nodiscard]] Completion begin(Side /*side*/, const Options& /*options*/, int /*link*/,
                                 Offer& /*mine*/) const override {
    return [](const Offer& /*theirs*/, std::span<os::Stream> links) {
      return std::make_unique<DatagramChannel>(std::move(links[0].socket), Options(), std::nullopt);
    };
  }
};

std::unique_ptr<Connection> serve(Acceptor& acceptor) {
  for (int turn = 0; turn < 6 && !acceptor.is_ready(); ++turn) {
    try {
      acceptor.advance();
    } catch (const Error& error) {
      fuzz::check(error.status() == Status::invalid_argument);
    }
  }
  return acceptor.is_ready() ? acceptor.take() : nullptr;
}

constexpr Transport transport{
    "fuzz", [](const Address& /*address*/) -> SharedFactory { return std::make_shared<PlainFactory>(); },
    [](const Address& /*address*/) {
      return os::SocketAddress::abstract("hetcomm-fuzz-" + std::to_string(::getpid()));
    }};

Introduction any_introduction(int manners, const Options& options, fuzz::Input& input) {
  return manners == 3 ? Introduction::fresh(PlainFactory().capabilities(options), options)
                      : decode<Introduction>(input.value<std::array<std::byte, Introduction::wire_size>>());
}

void use_listing(const std::unique_ptr<Connection>& connection, int manners) {
  fuzz::check(!connection || manners >= 2);
  try {
    if (connection) (void)connection->listed_by_peer(0);
  } catch (const Error& error) {
    fuzz::check(error.status() == Status::invalid_argument);
  }
}

void call_listener(int manners, fuzz::Input input) {
  const Address address("fuzz://here");
  const Options options{.secret = "secret"};
  const os::SocketAddress place = transport.unix_socket(address);
  const auto acceptor = accept_handshakes(transport, address, options);
  os::Fd socket = os::open_stream(place);
  fuzz::check(os::try_connect(socket, place) == 0);
  HandshakeLink link(std::move(socket));

  if (manners >= 1) {
    const Greeting greeting = Greeting::fresh();
    link.queue(greeting);
    fuzz::check(link.flush() && !serve(*acceptor) && link.fill(Greeting::wire_size));
    if (manners >= 2) {
      const Challenge challenge{greeting.nonce, link.receive<Greeting>()->nonce};
      link.queue(challenge.with_proof(any_introduction(manners, options, input), Side::connector, options.secret));
      link.flush();
    }
  }
  os::send_some(link.fd(), input.bytes(SIZE_MAX));
  use_listing(serve(*acceptor), manners);
}

void answer_connector(int manners, fuzz::Input input) {
  const Address address("fuzz://here");
  const Options options{.secret = "secret"};
  const os::Fd listening = os::bind_socket(transport.unix_socket(address), SOCK_STREAM, address.text());
  fuzz::check(::listen(listening.get(), 8) == 0);
  const auto dialer = dial_handshake(transport, address, options, os::never);
  dialer->advance();
  HandshakeLink link(os::Fd(::accept4(listening.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)));
  fuzz::check(link.fill(Greeting::wire_size));

  const Greeting greeting = Greeting::fresh();
  const Challenge challenge{link.receive<Greeting>()->nonce, greeting.nonce};
  if (manners >= 1) link.queue(greeting);
  if (manners >= 2)
    link.queue(challenge.with_proof(any_introduction(manners, options, input), Side::listener, options.secret));
  link.flush();
  os::send_some(link.fd(), input.bytes(SIZE_MAX));
  try {
    for (int turn = 0; turn < 6 && !dialer->is_ready(); ++turn) dialer->advance();
  } catch (const Error& error) {
    return fuzz::check(error.status() == Status::invalid_argument ||
                       (error.status() == Status::failed && manners == 2));
  }
  use_listing(dialer->is_ready() ? dialer->take() : nullptr, manners);
}

void shake_hands(fuzz::Input input) {
  const auto choice = input.value<std::uint8_t>();
  (choice & 4) == 0 ? call_listener(choice % 4, input) : answer_connector(choice % 4, input);
}

}  // namespace
}  // namespace hetcomm::detail

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  hetcomm::detail::shake_hands({data, size});
  return 0;
}
