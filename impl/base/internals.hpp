#pragma once

#include <memory>
#include <utility>

#include <hetcomm/hetcomm.hpp>

namespace hetcomm::detail {

class ReadySource;

/// The implementation's one way to the private parts of the public classes.
struct Internals {
  static std::byte* address(const Block& block) noexcept { return block.address_; }
  static Region* region(const Block& block) noexcept { return block.region_; }
  static bool read_only(const Block& block) noexcept { return (block.traits_ & Block::read_only) != 0; }
  static bool on_device(const Block& block) noexcept { return (block.traits_ & Block::on_device) != 0; }
  /// Whether the CPU may read the block, or with `written`, write to it.
  static bool is_plain(const Block& block, bool written) noexcept {
    return (block.traits_ & (written ? Block::on_device | Block::read_only : Block::on_device | Block::ambiguous)) == 0;
  }
  static bool is_temporary(const Block& block) noexcept { return (block.traits_ & Block::temporary) != 0; }
  /// The range must be inside the block.
  static Block part(Block block, std::size_t offset, std::size_t size) noexcept {
    block.address_ += offset;
    block.size_ = size;
    return block;
  }
  static Block as_read_only(Block block) noexcept {
    block.traits_ |= Block::read_only;
    return block;
  }
  static Block whole(Region& region) noexcept;

  static const std::shared_ptr<Region>& region(const Buffer& buffer) noexcept { return buffer.region_; }
  static Buffer buffer(std::shared_ptr<Region> region) noexcept { return Buffer(std::move(region)); }
  static Buffer as_read_only(Buffer buffer) noexcept {
    buffer.whole_.traits_ |= Block::read_only;
    return buffer;
  }

  static const UserStream* stream(const Stream& stream) noexcept { return stream.stream_.get(); }
  static Stream stream(std::shared_ptr<UserStream> stream) noexcept { return Stream(std::move(stream)); }

  static RequestHead* head(const Request& request) noexcept { return request.head_; }
  static Request request(RequestHead& head) noexcept {
    Request request;
    request.head_ = &head;
    return request;
  }

  static Endpoint endpoint(std::shared_ptr<EndpointState> state) noexcept {
    Endpoint endpoint;
    endpoint.state_ = std::move(state);
    return endpoint;
  }

  static EndpointState& state(const Endpoint& endpoint) noexcept { return *endpoint.state_; }

  static Remote remote(std::unique_ptr<RemoteState> state) noexcept;

  /// See `Acceptor::close_on_fork`.
  static void close_on_fork(Listener& listener) noexcept;

  /// Null for one that was moved from.
  static ReadySource* source(Listener& listener) noexcept;
  static ReadySource* source(Connector& connector) noexcept;
  static ReadySource* source(Subscriber& subscriber) noexcept;
};

}  // namespace hetcomm::detail
