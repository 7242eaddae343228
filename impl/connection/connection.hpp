#pragma once

#include <memory>
#include <vector>

#include <hetcomm/endpoint.hpp>

#include "channel/channel.hpp"
#include "connection/access_layer.hpp"
#include "connection/staging_layer.hpp"

namespace hetcomm::detail {

/// A channel under the layers that every transport has. They are fixed, and pass on whatever does not concern them:
///
///   StagingLayer   gives the channel host memory in place of a device's
///   AccessLayer    serves and makes one-sided accesses in software, and keeps R5
///   Channel
///
/// A transport makes one, and an endpoint is made from it. It has no lock and no thread, so a module's copy of this
/// code is as good as the library's.
class Connection {
 public:
  /// What the handshake found out.
  struct Identity {
    Peer peer{};
    // These mark the tokens that each side makes.
    std::uint64_t id = 0;
    std::uint64_t peer_id = 0;
  };

  Connection(std::unique_ptr<Channel> channel, Capabilities capabilities, const Options& options, Identity identity);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  [[nodiscard]] Channel& channel() noexcept { return *channel_; }
  [[nodiscard]] AccessLayer& access() noexcept { return access_; }
  /// Where operations enter.
  [[nodiscard]] StagingLayer& top() noexcept { return staging_; }

  [[nodiscard]] const Capabilities& capabilities() const noexcept { return capabilities_; }
  [[nodiscard]] const Peer& peer() const noexcept { return identity_.peer; }

  /// Whether the transport serves an exposure, and does so only while it is polled.
  [[nodiscard]] bool needs_polling() const noexcept { return needs_polling_; }

  /// Registers the listed buffers and exposes them. Returns their tokens, for the peer's `set_peer_listing`.
  std::vector<Token> publish(const std::vector<ListedBuffer>& buffers);
  void set_peer_listing(std::vector<Token> tokens) noexcept { peer_listing_ = std::move(tokens); }
  /// Throws Error, as do the rest.
  [[nodiscard]] const Token& listed_by_peer(std::size_t index) const;

  Token expose(const Buffer& buffer, Access access);
  void withdraw(const Token& token);
  /// Checks the window's grant, and maps it if that can be done.
  void attach(Window& window);

 private:
  void require_one_sided() const;

  std::unique_ptr<Channel> channel_;
  Capabilities capabilities_;
  bool forbids_staging_;
  bool needs_polling_ = false;
  AccessLayer access_;
  StagingLayer staging_;
  Identity identity_;
  std::vector<Token> peer_listing_;
};

}  // namespace hetcomm::detail
