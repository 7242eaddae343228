#pragma once

#include <array>
#include <map>

#include "endpoint/endpoint_state.hpp"
#include "handshake/transport.hpp"
#include "tests/fuzz/input.hpp"

namespace hetcomm::fuzz {

/// A listener and a connector of a real transport, at the point of the handshake where each has made its offer.
class Offers {
 public:
  static constexpr std::size_t listener = 0;
  static constexpr std::size_t connector = 1;

  /// Throws Error.
  Offers(const detail::Transport& transport, const std::string& address, Delivery delivery)
      : options_{.delivery = delivery, .waiting = Waiting::spin, .depth = 4, .peer_timeout = forever},
        factories_{factory_for(transport, address), factory_for(transport, address)} {
    const os::Fd listening = os::bind_socket(os::SocketAddress::numeric("127.0.0.1", 0).front(), SOCK_STREAM, "a port");
    os::SocketAddress place = os::SocketAddress::local_of(listening.get());
    check(::listen(listening.get(), 1) == 0);
    if (auto factory = factories_[listener]->listening_at(place)) factories_[listener] = std::move(factory);
    links_[connector] = os::open_stream(place);
    os::try_connect(links_[connector].socket, place);
    check(os::wait_for(listening.get(), POLLIN, os::never));
    links_[listener] = os::accept_stream(listening, place);
    for (const std::size_t side : {listener, connector}) {
      // A closed connection would otherwise hold its port for a minute.
      const linger at_once{1, 0};
      ::setsockopt(links_[side].get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
      completions_[side] = factories_[side]->begin(detail::Side(side), options_, links_[side].get(), made[side]);
    }
  }

  /// Changes up to seven bytes of the two offers. False if it has changed none.
  bool garble(Input& input) {
    const std::array before{made[listener].data, made[connector].data};
    for (int count = input.value<std::uint8_t>() % 8; count != 0; --count) {
      const auto at = input.value<std::uint8_t>();
      made.at(at / detail::Offer::size).data.at(at % detail::Offer::size) = input.value<std::byte>();
    }
    return before != std::array{made[listener].data, made[connector].data};
  }

  [[nodiscard]] int link(std::size_t side) const { return links_[side].get(); }

  /// Gives that side the other's offer. Throws Error.
  std::unique_ptr<detail::Channel> complete(std::size_t side) {
    return completions_[side](std::move(made[1 - side]), {&links_[side], 1});
  }

  [[nodiscard]] Endpoint endpoint_on(std::unique_ptr<detail::Channel> channel) const {
    return make_endpoint(std::make_unique<detail::Connection>(std::move(channel), factories_[0]->capabilities(options_),
                                                              options_, detail::Connection::Identity()),
                         options_);
  }

  std::array<detail::Offer, 2> made;

 private:
  static detail::SharedFactory factory_for(const detail::Transport& transport, const std::string& address) {
    static std::map<std::string, detail::SharedFactory> known;
    detail::SharedFactory& factory = known[address];
    if (!factory) factory = transport.factory(detail::Address(address));
    return factory;
  }

  Options options_;
  std::array<detail::SharedFactory, 2> factories_;
  std::array<os::Stream, 2> links_;
  std::array<detail::Completion, 2> completions_;
};

}  // namespace hetcomm::fuzz
