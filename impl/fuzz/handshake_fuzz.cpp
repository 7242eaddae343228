// Any bytes at each stage of the listener's handshake. The input chooses how far the visitor behaves, since no fuzzer
// would guess a proof. Only a visitor that proved the secret may become an endpoint.
#include "base/wire.hpp"
#include "fuzz/input.hpp"
#include "handshake/messages.hpp"
#include "os/socket.hpp"
#include "transport/udp/datagram_channel.hpp"

namespace hetcomm::detail {
namespace {

class PlainProtocol final : public ChannelFactory {
 public:
  [[nodiscard]] Capabilities capabilities(const Options& options) const override {
    return settle_capabilities("fuzz", {{Feature::reliable, Support::native}, {Feature::one_sided, Support::native}},
                               options);
  }
  [[nodiscard]] Completion begin(Side /*side*/, const Options& /*options*/, int /*link*/,
                                 Offer& /*mine*/) const override {
    return [](const Offer& /*theirs*/, std::vector<os::Fd> links) {
      return std::make_unique<DatagramChannel>(std::move(links[0]), std::nullopt);
    };
  }
};

std::unique_ptr<Connection> serve(Acceptor& acceptor) {
  for (int turn = 0; turn < 3; ++turn) {
    try {
      return acceptor.accept({});
    } catch (const Error& error) {
      fuzz::check(error.status() == Status::timed_out || error.status() == Status::invalid_argument);
    }
  }
  return nullptr;
}

void visit(fuzz::Input input) {
  static const PlainProtocol protocol;
  const Options options{.secret = "secret"};
  const auto place = os::SocketAddress::abstract("hetcomm-fuzz-" + std::to_string(::getpid()));
  std::vector<Door> doors;
  doors.push_back({os::bind_socket(place, SOCK_STREAM, "the fuzzer's door"), &protocol});
  os::start_listening(doors[0].socket);
  const auto acceptor = accept_at(std::move(doors), "fuzz://", options);
  HandshakeLink link(os::connect_stream(place, os::never));

  const int manners = input.value<std::uint8_t>() % 4;
  if (manners >= 1) {
    const Greeting greeting = Greeting::fresh();
    link.send(encode(greeting));
    fuzz::check(!serve(*acceptor) && link.fill(Greeting::wire_size) == HandshakeLink::Reading::complete);
    if (manners >= 2) {
      auto introduction = manners == 3
                              ? Introduction::fresh(protocol.capabilities(options))
                              : decode<Introduction>(input.value<std::array<std::byte, Introduction::wire_size>>());
      const Challenge challenge{greeting.nonce, decode<Greeting>(link.message()).nonce};
      introduction.proof = challenge.proof(introduction, Side::connector, options.secret);
      link.send(encode(introduction));
    }
  }
  link.send(input.bytes(SIZE_MAX));
  const auto endpoint = serve(*acceptor);
  fuzz::check(!endpoint || manners >= 2);
  try {
    if (endpoint) (void)endpoint->remote(0);
  } catch (const Error& error) {
    fuzz::check(error.status() == Status::invalid_argument);
  }
}

}  // namespace
}  // namespace hetcomm::detail

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  hetcomm::detail::visit({data, size});
  return 0;
}
