// The handshake's three exchanges, each begun by the connector:
//
//   Greeting      on every link   Magic, version and a nonce. Its layout is the same in every version.
//   Introduction  on every link   Proof of the secret, the options that must agree, and the transport's offer.
//                                 The listener answers on the first link, once it has all of them.
//   Listing       on the first    The tokens of `Options::buffers`. The listener answers as it returns the endpoint.
//
// Every message has a fixed or bounded size. A peer without the secret gets a greeting and a refusal.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "handshake/channel_factory.hpp"
#include "handshake/hmac.hpp"

namespace hetcomm::detail {

using Nonce = std::array<std::byte, 16>;

struct Greeting {
  static constexpr std::array<char, 8> our_magic{'h', 'e', 't', 'c', 'o', 'm', 'm', '\0'};
  static constexpr std::uint32_t our_version = 2;

  std::array<char, 8> magic{};
  std::uint32_t version = 0;
  Nonce nonce{};

  static Greeting fresh();

  static constexpr std::size_t wire_size = 32;
  void fields(auto& io) { io(magic, version, nonce); }
};

struct Introduction {
  enum class Verdict : std::uint8_t { welcome, wrong_secret, wrong_user, disagreement, failure };

  Verdict verdict = Verdict::welcome;  ///< The listener's.
  std::uint64_t id = 0;                ///< Names this side of the connection, and so groups the connector's links.
  std::uint8_t link = 0;
  std::array<char, 16> transport{};
  Delivery delivery = Delivery::reliable;
  std::array<std::byte, Offer::size> offer{};
  Digest proof{};

  /// A new side's, for a transport with these capabilities.
  static Introduction fresh(const Capabilities& capabilities);

  /// Names the option on which the two differ, or is empty.
  [[nodiscard]] std::string disagreement_with(const Introduction& peer) const;

  static constexpr std::size_t wire_size = 160;
  void fields(auto& io) { io(verdict, id, link, transport, delivery, offer, proof); }
};

/// The nonces of one link. A proof binds an introduction to them, its author and the secret, so none can be replayed.
struct Challenge {
  Nonce connector{};
  Nonce listener{};

  [[nodiscard]] Digest proof(Introduction introduction, Side author, const std::string& secret) const;
  [[nodiscard]] bool is_met_by(const Introduction& introduction, Side author, const std::string& secret) const;
};

/// A count, then that many tokens.
struct Listing {
  static constexpr std::size_t header_size = sizeof(std::uint32_t);

  static std::vector<std::byte> encode(const std::vector<Token>& tokens);
  /// The size of the whole message that starts with `header`; nothing if it is over the limit.
  static std::optional<std::size_t> size_from(std::span<const std::byte> header);
  static std::vector<Token> decode(std::span<const std::byte> message);
};

/// A link during the handshake. It reads only what is asked for, since what follows belongs to the channel.
class HandshakeLink {
 public:
  enum class Reading { complete, waiting, ended };

  explicit HandshakeLink(os::Fd socket) noexcept : socket_(std::move(socket)) {}

  [[nodiscard]] int fd() const noexcept { return socket_.get(); }
  [[nodiscard]] bool is_inherited() const noexcept { return socket_.is_inherited(); }

  /// Reads what has come, until `message()` holds `size` bytes.
  Reading fill(std::size_t size);
  /// The same for a Listing. One that is over the limit ends the link.
  Reading fill_listing();

  [[nodiscard]] std::span<const std::byte> message() const noexcept { return message_; }
  void next_message() noexcept { message_.clear(); }
  /// Throws Error if this process had no descriptor for one.
  std::vector<os::Fd> take_files();

  /// False if the link has ended. Handshake messages fit a socket's buffer, so the wait is short and rare.
  bool send(std::span<const std::byte> bytes, const std::vector<os::Fd>& files = {}) const;

 private:
  os::Fd socket_;
  std::vector<std::byte> message_;
  std::vector<os::Fd> files_;
};

}  // namespace hetcomm::detail
