#pragma once

#include <atomic>
#include <memory>

#include "channel/window.hpp"

namespace hetcomm::detail {

class EndpointState;

/// An attached token. The copies of a Remote share it, and count themselves, to stay within their 32 bytes.
struct RemoteState : Window {
  RemoteState(std::shared_ptr<EndpointState> owner, const Grant& granted) noexcept
      : Window(granted), endpoint(std::move(owner)) {}

  std::atomic<std::size_t> holders{1};
  std::shared_ptr<EndpointState> endpoint;
};

}  // namespace hetcomm::detail
