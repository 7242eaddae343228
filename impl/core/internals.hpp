#pragma once

#include <memory>
#include <utility>

#include <hetcomm/hetcomm.hpp>

namespace hetcomm::detail {

/// The implementation's one door to the private parts of the public classes.
struct Internals {
  static std::byte* address(const Block& block) noexcept { return block.address_; }
  static Region* region(const Block& block) noexcept { return block.region_; }
  static bool read_only(const Block& block) noexcept { return (block.traits_ & Block::read_only) != 0; }
  static const std::shared_ptr<Region>& region(const Buffer& buffer) noexcept { return buffer.region_; }

  static RequestState* state(const Request& request) noexcept { return request.state_; }
  static Request request(RequestState* state) noexcept {
    Request request;
    request.state_ = state;
    return request;
  }

  static Endpoint endpoint(std::shared_ptr<EndpointState> state) noexcept {
    Endpoint endpoint;
    endpoint.state_ = std::move(state);
    return endpoint;
  }

  static Remote remote(std::unique_ptr<Window> window) noexcept;
};

}  // namespace hetcomm::detail
