#pragma once

#include <memory>
#include <vector>

#include "core/endpoint_state.hpp"

namespace hetcomm::detail {

struct alignas(64) RequestState {
  /// Copies the list of blocks, and keeps their Buffers alive. Throws Error if the blocks will not do.
  RequestState(std::shared_ptr<EndpointState> owner, Operation::Kind kind, const Blocks& list);
  ~RequestState();

  /// Hands over the result of the finished operation.
  Result collect() noexcept {
    endpoint->blame_abort(op, ticket);
    ticket = 0;
    endpoint->return_ticket();
    return op.result();
  }

  [[nodiscard]] bool started() const noexcept { return ticket != 0; }

  std::shared_ptr<EndpointState> endpoint;
  std::uint64_t total = 0;   ///< The sum of the blocks.
  std::uint64_t ticket = 0;  ///< While a result is owed: when it was started, among the requests of its endpoint.
  AccessOperation op;

  std::uint64_t marked_ticket = 0;  ///< The start that `wait_any` saw finished, and serves before looking again.
  std::vector<Block> blocks;
  std::vector<std::shared_ptr<Region>> regions;
  Remote remote;                 ///< Keeps `op.window` alive.
  std::unique_ptr<Stage> stage;  ///< If some block is on a device.
};

/// Lets the channel register the blocks, and wraps the state.
Request finish_preparing(std::unique_ptr<RequestState> state);

}  // namespace hetcomm::detail
