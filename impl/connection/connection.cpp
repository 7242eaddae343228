#include "connection/connection.hpp"

#include <algorithm>

#include "base/internals.hpp"
#include "base/wire.hpp"
#include "channel/window.hpp"

namespace hetcomm::detail {
namespace {

Capabilities amended(Capabilities capabilities, const Channel& channel) {
  channel.amend(capabilities);
  return capabilities;
}

}  // namespace

Connection::Connection(std::unique_ptr<Channel> channel, Capabilities capabilities, const Options& options,
                       Identity identity)
    : channel_(std::move(channel)),
      capabilities_(amended(std::move(capabilities), *channel_)),
      forbids_staging_(std::ranges::count(options.require, Feature::unstaged) != 0),
      access_(*channel_),
      staging_(*channel_, access_, capabilities_, forbids_staging_),
      identity_(std::move(identity)) {}

void Connection::require_one_sided() const {
  if (capabilities_.has(Feature::one_sided)) return;
  throw Error(Status::unsupported, "there is no one-sided access over " +
                                       std::string(to_string(capabilities_.delivery)) + " " + capabilities_.transport +
                                       "; use a reliable thread, shm or tcp endpoint");
}

std::vector<Token> Connection::publish(const std::vector<ListedBuffer>& buffers) {
  std::vector<Token> tokens;
  for (const auto& [buffer, access] : buffers) {
    channel_->prepare(*Internals::region(buffer));
    tokens.push_back(capabilities_.has(Feature::one_sided) ? expose(buffer, access) : Token());
  }
  return tokens;
}

const Token& Connection::listed_by_peer(std::size_t index) const {
  require_one_sided();
  if (index < peer_listing_.size()) return peer_listing_[index];
  throw Error(Status::invalid_argument, "there is no remote " + std::to_string(index) + ": the peer listed " +
                                            std::to_string(peer_listing_.size()) + " in Options::buffers");
}

Token Connection::expose(const Buffer& buffer, Access access) {
  require_one_sided();
  const std::shared_ptr<Region>& region = Internals::region(buffer);
  if (!region) throw Error(Status::invalid_argument, "cannot expose a default-constructed Buffer");
  if (!allows(Access::read_write, access)) throw Error(Status::invalid_argument, "no such Access");
  if (Internals::read_only(buffer) && allows(access, Access::write)) {
    throw Error(Status::invalid_argument, "that Buffer is read-only; expose it with Access::read");
  }

  Grant grant{
      .connection = identity_.id, .key = access_.exposures().next_key(), .size = region->size(), .access = access};
  bool known_to_channel = false;
  if (access != Access::none) {
    known_to_channel = channel_->expose(*region, grant);
    if (known_to_channel) {
      grant.server = Grant::Server::transport;
      needs_polling_ = channel_->traits().serves_when_polled;
    } else {
      access_.open_target();
      known_to_channel = region->device() && channel_->expose_to_devices(*region, grant);
    }
    if (forbids_staging_ && region->device() && !known_to_channel) throw_staging_forbidden();
  }
  access_.exposures().add(grant, region, known_to_channel, !forbids_staging_);
  return {encode(grant)};
}

void Connection::withdraw(const Token& token) {
  require_one_sided();
  const auto claimed = decode<Grant>(token.bytes);
  const auto exposure = claimed.connection == identity_.id ? access_.exposures().remove(claimed.key) : std::nullopt;
  if (!exposure) throw Error(Status::invalid_argument, "this endpoint did not make that token, or has withdrawn it");
  access_.note_withdrawal();
  if (exposure->known_to_channel) channel_->withdraw(exposure->grant);
}

void Connection::attach(Window& window) {
  require_one_sided();
  const Grant& grant = window.grant;
  if (grant.connection != identity_.peer_id) {
    throw Error(Status::invalid_argument, "that token was not made by this endpoint's peer; expose the buffer there");
  }
  if (grant.access == Access::none) return;
  if (grant.server == Grant::Server::transport) {
    window.mapping = channel_->attach(grant);
  } else {
    window.device_mapping = channel_->attach_for_devices(grant);
    access_.open_initiator();
  }
}

}  // namespace hetcomm::detail
