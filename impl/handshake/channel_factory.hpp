// What a transport gives the shared handshake, which runs over one or two stream sockets: its links.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <hetcomm/options.hpp>

#include "channel/channel.hpp"
#include "os/stream.hpp"

namespace hetcomm::detail {

enum class Side : std::uint8_t { listener, connector };

/// What one side's transport tells the other's. Only Unix sockets carry the files.
struct Offer {
  static constexpr std::size_t size = 128;
  std::array<std::byte, size> data{};
  std::vector<os::Fd> files;
};

/// Makes the channel from the peer's offer, which is not to be trusted. It never waits: see `Channel::establish`.
///
/// It moves out the links that the channel keeps, which have TCP_NODELAY already. The handshake goes on using the first
/// one, so a channel must not read, write or close that before its first call other than `amend`, `establish`,
/// `prepare`, `expose` and `open_access_stream`.
///
/// It throws Error, if it can before it moves the first link, so that the peer can be told. With `disconnected`, the
/// listener's application is not troubled, and a connector tries again.
using Completion = std::function<std::unique_ptr<Channel>(Offer theirs, std::span<os::Stream> links)>;

/// Makes the cipher for a link that has carried nothing yet. Throws Error.
using Encryption = std::function<std::shared_ptr<os::Cipher>(int socket)>;

class ChannelFactory {
 public:
  virtual ~ChannelFactory() = default;

  /// Throws Error if the options ask for what the transport lacks.
  [[nodiscard]] virtual Capabilities capabilities(const Options& options) const = 0;

  /// Makes this side's half of a connection, and describes it in `mine`. `options.delivery` is settled. The options and
  /// the factory outlive the Completion, but not the channel.
  [[nodiscard]] virtual Completion begin(Side side, const Options& options, int first_link, Offer& mine) const = 0;

  [[nodiscard]] virtual bool needs_second_link() const { return false; }

  /// It is asked once, by a listener or a connector. Empty if the links are plain. Throws Error.
  [[nodiscard]] virtual Encryption encryption(Side /*side*/, const Options& /*options*/) const { return {}; }

  /// For a transport that needs more at a listener's address than its TCP port: the factory that holds that, and takes
  /// this one's place. Throws Error, with `busy` if it is taken.
  [[nodiscard]] virtual std::shared_ptr<const ChannelFactory> listening_at(const os::SocketAddress& /*address*/) const {
    return nullptr;
  }

  /// See `Acceptor::close_on_fork`. It is for what `listening_at` has bound.
  virtual void close_on_fork() const noexcept {}

  /// The parameters of a listener's address that its peers need too. `Listener::address` repeats them.
  [[nodiscard]] virtual std::vector<std::string> shared_parameters() const { return {}; }

  /// Why this side will not talk to whoever is at the other end of `link`; or empty.
  [[nodiscard]] virtual std::string objection(int /*link*/, const Options& /*options*/) const { return {}; }

  /// What a connector goes on with if it has made an offer that is not blank, and no working channel came of that.
  [[nodiscard]] virtual std::shared_ptr<const ChannelFactory> fallback() const { return nullptr; }
};

using SharedFactory = std::shared_ptr<const ChannelFactory>;

}  // namespace hetcomm::detail
