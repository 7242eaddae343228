#pragma once

#include <memory>
#include <vector>

#include "endpoint/endpoint_state.hpp"
#include "base/internals.hpp"

namespace hetcomm::detail {

/// Its `ticket` tells when it was started, among the requests of its endpoint.
struct alignas(64) RequestState : RequestHead {
  /// Copies the list of blocks, and keeps their Buffers alive. Throws Error if the blocks will not do.
  RequestState(std::shared_ptr<EndpointState> owner, Operation::Kind kind, std::span<const Block> list);
  ~RequestState();

  /// Null for an empty request.
  static RequestState* of(const Request& request) noexcept {
    return static_cast<RequestState*>(Internals::head(request));
  }

  /// Takes a ticket, and readies the operation.
  void rearm(std::uint64_t size, std::uint32_t note) noexcept {
    ticket = endpoint->take_ticket();
    op.rearm();
    op.size = size;
    op.bytes = 0;
    op.note = note;
  }

  /// Starts any kind of request, and leaves in `start` the quickest way to do that again.
  Status start_any(std::uint64_t size, std::uint32_t note) noexcept;

  /// Puts it on a list, which it leaves when it is destroyed.
  void join(RequestState*& first) noexcept;

  /// Sends its next start to `start_any`, and its next wait to `collect`.
  void leave_fast_paths() noexcept {
    channel = nullptr;
    ending = &never;
    marked_ticket = 0;
  }

  /// Call it before looking whether a started operation is done.
  void catch_up() noexcept {
    if (endpoint->is_forked() && !op.done()) [[unlikely]] {
      op.finish(Status::failed);
    }
    endpoint->returned().put_in_order();
  }

  /// Finishes a started receive, by taking it back or by waiting a moment for its message. False if neither works.
  bool stop_receive() noexcept;

  /// Hands over the result of the finished operation.
  Result collect() noexcept {
    endpoint->interpret(op, ticket);
    return_ticket();
    return op.result();
  }

  void return_ticket() noexcept {
    ticket = 0;
    endpoint->return_ticket();
  }

  [[nodiscard]] bool started() const noexcept { return ticket != 0; }

  static constexpr Ending never{};

  std::shared_ptr<EndpointState> endpoint;
  Channel* channel = nullptr;  ///< The one that the endpoint had at the last start, which it need no longer have.
  std::uint64_t total = 0;     ///< The sum of the blocks.
  AccessOperation op;

  std::uint64_t marked_ticket = 0;  ///< The start that `wait_any` saw finished, and serves before looking again.
  std::vector<Block> blocks;
  std::vector<std::shared_ptr<Region>> regions;
  Remote remote;                 ///< Keeps `op.window` alive.
  std::unique_ptr<Stage> stage;  ///< If some block is on a device.

  // Among the endpoint's receives, or its sends.
  RequestState* next = nullptr;
  RequestState** link = nullptr;  ///< What points to this one.

  // Once its Request is gone.
  RequestState* next_detached = nullptr;
  std::unique_ptr<std::byte[]> copy;  ///< Of the application's memory.
};

/// A RequestHead::Starter for a channel of type `Exact`, whose own code it takes in if that is final.
///
/// Where the CPU may not move a load ahead of a store, as under many hypervisors, a small message costs what its chain
/// of pointers does. So the channel is taken from the request, and only compared with the endpoint's.
template <class Exact, Operation::Kind kind>
Status start_through(RequestHead& head, std::uint32_t note) noexcept {
  constexpr bool sends = kind == Operation::Kind::send;
  auto& state = static_cast<RequestState&>(head);
  Channel* channel = state.channel;
  asm("" : "+r"(channel));  // Or the compiler, knowing the two to be equal, would use the endpoint's.
  const EndpointState& endpoint = *state.endpoint;
  if (!endpoint.uses(state.channel) || state.started() || endpoint.is_full() ||
      (sends && note != 0 && !endpoint.carries_notes())) [[unlikely]] {
    return state.start_any(state.total, note);
  }
  state.rearm(state.total, sends ? note : 0);
  auto& exact = static_cast<Exact&>(*channel);
  sends ? exact.start_send(state.op) : exact.start_recv(state.op);
  return Status::ok;
}

template <class Exact>
RequestHead::Starter starter_through(Operation::Kind kind) noexcept {
  return kind == Operation::Kind::send ? start_through<Exact, Operation::Kind::send>
                                       : start_through<Exact, Operation::Kind::recv>;
}

/// Lets the channel register the blocks, and wraps the state.
Request finish_preparing(std::unique_ptr<RequestState> state);

}  // namespace hetcomm::detail
