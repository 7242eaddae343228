// The handshake. Every message has a fixed or bounded size, and a peer without the secret gets a greeting and a
// refusal.
//
// A link is one socket connection. Every handshake has a first link. A transport such as TCP also dials a second for
// its messages, and keeps the first as its lifeline (see protocol/lifeline.hpp).
//
//   Connector                      Listener
//   Greeting          ---------->                           Magic, version and a nonce.
//                     <----------  Greeting
//   Introduction      ---------->                           Proof of the secret, what must agree, and the offer.
//   Both again        = = = = = >                           On the second link, if the transport needs one.
//                     <----------  Introduction, Listing    A listing is the tokens of `Options::buffers`.
//   Listing           ---------->                           It also says that the connector's channel works.
//                     <----------  Acceptance               Sent as the application is given its endpoint.
//
// Two shortcuts make TCP quick. Without a secret, the first introduction needs no nonce, and leaves with the greeting.
// And the connector's listing is left out if it would say nothing: see `Introduction::has_listing`.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/wire.hpp"
#include "handshake/hmac.hpp"
#include "handshake/transport.hpp"
#include "os/socket.hpp"

namespace hetcomm::detail {

using Nonce = std::array<std::byte, 16>;

/// Its layout is the same in every version.
struct Greeting {
  static constexpr std::array<char, 8> our_magic{'h', 'e', 't', 'c', 'o', 'm', 'm', '\0'};
  static constexpr std::uint32_t our_version = 3;

  enum class Purpose : std::uint8_t {
    first_link,
    second_link,  ///< A listener answers on it only to say that it does not have the first.
    inquiry,      ///< A first link, on which the listener's greeting is followed by its LocalSocket.
  };

  std::array<char, 8> magic{};
  std::uint32_t version = 0;
  Nonce nonce{};
  Purpose purpose = Purpose::first_link;

  static Greeting fresh(Purpose purpose = Purpose::first_link);
  /// False as soon as the first bytes of a stream show that it is not hetcomm's.
  static bool may_start_with(std::span<const std::byte> bytes) noexcept;

  static constexpr std::size_t wire_size = 32;
  void fields(auto& io) { io(magic, version, nonce, purpose); }
};

/// Names a listener's Unix socket, or is zero. The name is random, so whoever finds that socket on its own host has
/// found the very listener that answered over TCP, whatever lies between the two.
struct LocalSocket {
  std::uint64_t name = 0;

  [[nodiscard]] os::SocketAddress address() const;

  static constexpr std::size_t wire_size = 8;
  void fields(auto& io) { io(name); }
};

struct Introduction {
  enum class Verdict : std::uint8_t { welcome, wrong_secret, wrong_user, disagreement, failure };

  Verdict verdict = Verdict::welcome;  ///< The listener's.
  std::uint64_t id = 0;                ///< Names this side of the connection, and so pairs the connector's links.
  std::uint32_t second_link = 0;       ///< The connector numbers those that it dials, and the listener names its own.
  std::array<char, 16> transport{};
  Delivery delivery = Delivery::reliable;
  std::array<std::byte, Offer::size> offer{};
  /// Zero from a connector that lists no buffer and offers nothing that might not work, and whose second link shows
  /// that it is still there: that one's introduction always waits for the listener's greeting.
  std::uint8_t has_listing = 1;
  std::uint8_t is_for_topic = 0;
  Digest proof{};

  /// A new side's, for a transport with these capabilities.
  static Introduction fresh(const Capabilities& capabilities, const Options& options);

  /// Names the option on which the two differ, or is empty.
  [[nodiscard]] std::string disagreement_with(const Introduction& peer) const;

  static constexpr std::size_t wire_size = 64 + Offer::size;
  void fields(auto& io) { io(verdict, id, second_link, transport, delivery, offer, has_listing, is_for_topic, proof); }
};

/// A listing is a count, and then that many tokens.
using ListingCount = std::uint32_t;

struct Acceptance {
  static constexpr std::size_t wire_size = 1;
  void fields(auto& /*io*/) {}
};

/// The nonces of the first link. A proof binds an introduction to them, its author and the secret, so none can be
/// replayed. Without a secret it is zero.
struct Challenge {
  Nonce connector{};
  Nonce listener{};

  [[nodiscard]] Introduction with_proof(Introduction introduction, Side author, const std::string& secret) const;
  [[nodiscard]] bool is_met_by(const Introduction& introduction, Side author, const std::string& secret) const;
};

/// A socket during the handshake, and the connection that is made of it.
class HandshakeLink {
 public:
  HandshakeLink() noexcept = default;
  /// Throws Error.
  explicit HandshakeLink(os::Fd socket, const Encryption& encryption = {});

  [[nodiscard]] int fd() const noexcept { return fd_; }
  [[nodiscard]] pollfd watch(bool reads) const noexcept;
  os::Stream take_stream() noexcept { return {std::move(socket_), cipher_}; }
  [[nodiscard]] bool is_encrypted() const noexcept { return cipher_ != nullptr; }
  /// A second link says so in its cipher's handshake too, since it may be hung up before its greeting can be sent.
  void mark_as_second() const noexcept {
    if (cipher_) cipher_->mark();
  }
  [[nodiscard]] bool is_marked_as_second() const noexcept { return cipher_ && cipher_->is_marked(); }
  /// Null unless that is why it has ended.
  [[nodiscard]] const os::Cipher::Failure* cipher_failure() const noexcept {
    return cipher_ ? cipher_->failure() : nullptr;
  }
  /// Whether the peer has opened with a record of TLS, on a link that is plain.
  [[nodiscard]] bool has_heard_tls() const noexcept;

  /// Reads what has come. True if `unread` then has `size` bytes. To save a call it may read `ahead` more, which must
  /// still be the handshake's, since what follows that belongs to the channel.
  bool fill(std::size_t size, std::size_t ahead = 0);
  [[nodiscard]] std::span<const std::byte> unread() const noexcept { return incoming_; }
  /// The peer has hung up, or sent more than it may.
  [[nodiscard]] bool has_ended() const noexcept { return has_ended_; }

  /// Nothing while it has not come whole.
  template <class Record>
  std::optional<Record> receive(std::size_t ahead = 0) {
    if (!fill(Record::wire_size, ahead)) return std::nullopt;
    const auto record = decode<Record>(incoming_);
    consume(Record::wire_size);
    return record;
  }
  /// The same for the peer's listing, which goes to the connection.
  bool receive_listing();

  template <class Record>
  void queue(const Record& record) {
    std::ranges::copy(encode(record), std::back_inserter(outgoing_));
  }
  void queue_listing(const std::vector<Token>& tokens);
  void queue_files(std::vector<os::Fd> files) noexcept { outgoing_files_ = std::move(files); }
  /// True if all that was queued has left. A link that has ended shows that when it is read, after its last words.
  bool flush();

  /// Makes the connection, which may take over the sockets. Throws Error.
  Connection& open(const Completion& complete, const Introduction& theirs, os::Stream second_link,
                   const Capabilities& capabilities, const Options& options, Connection::Identity identity);
  [[nodiscard]] Connection& connection() const noexcept { return *connection_; }
  std::unique_ptr<Connection> take_connection() noexcept { return std::move(connection_); }

 private:
  void consume(std::size_t size) { incoming_.erase(incoming_.begin(), incoming_.begin() + static_cast<ssize_t>(size)); }

  int fd_ = -1;
  os::Fd socket_;
  std::shared_ptr<os::Cipher> cipher_;
  std::unique_ptr<Connection> connection_;
  std::vector<std::byte> incoming_;
  std::vector<std::byte> outgoing_;
  std::vector<os::Fd> incoming_files_;
  std::vector<os::Fd> outgoing_files_;
  bool has_ended_ = false;
};

/// How often a channel is asked to `establish` itself.
inline constexpr std::chrono::microseconds establishing_interval(100);

/// The process at the other end of a Unix socket that stands for `address`.
Peer local_peer(std::string address, int link);

}  // namespace hetcomm::detail
