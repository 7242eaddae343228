// What a transport gives the shared handshake, which runs over one or more stream sockets: its links.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "handshake/transport.hpp"
#include "os/fd.hpp"

namespace hetcomm::detail {

enum class Side : std::uint8_t { listener, connector };

/// What one side's transport tells the other's. Only Unix sockets carry the files.
struct Offer {
  static constexpr std::size_t size = 64;
  std::array<std::byte, size> data{};
  std::vector<os::Fd> files;
};

/// Makes the channel from the peer's offer, which is not to be trusted, and the links. Throws Error.
using Completion = std::function<std::unique_ptr<Channel>(Offer theirs, std::vector<os::Fd> links)>;

class ChannelFactory {
 public:
  static constexpr std::size_t max_links = 4;

  virtual ~ChannelFactory() = default;

  /// Throws Error if the options ask for what the transport lacks.
  [[nodiscard]] virtual Capabilities capabilities(const Options& options) const = 0;

  [[nodiscard]] virtual std::size_t links(Delivery /*delivery*/) const { return 1; }

  /// If so, the listener polls its channel until the handshake ends, and the connector's Completion may wait for that.
  [[nodiscard]] virtual bool connects_when_polled() const { return false; }

  /// Why this side will not talk to whoever is at the other end of `link`; or empty.
  [[nodiscard]] virtual std::string objection(int /*link*/, const Options& /*options*/) const { return {}; }

  /// Makes this side's half of a connection, and describes it in `mine`. `options.delivery` is settled.
  [[nodiscard]] virtual Completion begin(Side side, const Options& options, int first_link, Offer& mine) const = 0;
};

/// A listening socket, and what is spoken on it.
struct Door {
  os::Fd socket;
  const ChannelFactory* protocol;
};

/// Accepts peers at any of the doors. Handshakes advance side by side, so a slow one delays no other (R13).
std::unique_ptr<Acceptor> accept_at(std::vector<Door> doors, std::string address, const Options& options);

/// The first link to a listener, and what to speak on it.
struct Contact {
  os::Fd link;
  const ChannelFactory* protocol = nullptr;
};

/// Calls `dial`, which sets errno when it returns no link, and shakes hands; again and again until the deadline.
std::unique_ptr<Connection> connect_by(const std::function<Contact()>& dial, const Address& address,
                                       const Options& options, os::Time deadline);

}  // namespace hetcomm::detail
