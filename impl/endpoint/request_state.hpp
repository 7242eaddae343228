#pragma once

#include <memory>
#include <vector>

#include <hetcomm/remote.hpp>

#include "base/internals.hpp"
#include "base/intrusive_list.hpp"
#include "channel/channel.hpp"
#include "channel/stage.hpp"
#include "endpoint/request_stream.hpp"

namespace hetcomm::detail {

class PolledRequests;
struct RequestState;

using RequestList = IntrusiveList<RequestState>;

/// What is behind a Request. It is made, changed and destroyed under its endpoint's lock, except that the inline wait
/// clears its `ticket`. That tells when it was started, among the requests of its endpoint.
struct alignas(64) RequestState : RequestHead {
  /// Copies the list of blocks, and keeps their Buffers alive. Throws Error if the blocks will not do.
  RequestState(std::shared_ptr<EndpointState> owner, Operation::Kind kind, std::span<const Block> list);
  RequestState(const RequestState&) = delete;
  RequestState& operator=(const RequestState&) = delete;
  ~RequestState();

  /// Null for an empty request.
  static RequestState* of(const Request& request) noexcept {
    return static_cast<RequestState*>(Internals::head(request));
  }

  [[nodiscard]] std::uint64_t started_as() const noexcept { return ticket.load(std::memory_order_relaxed); }
  [[nodiscard]] bool started() const noexcept { return started_as() != 0; }

  /// Has its next start and its next wait go the general way.
  void leave_fast_paths() noexcept {
    channel = nullptr;
    ending.store(&never, std::memory_order_relaxed);
  }

  static constexpr Ending never{};

  std::shared_ptr<EndpointState> endpoint;
  Channel* channel = nullptr;  ///< The endpoint's, while the request may start on the fast path.
  std::uint64_t total = 0;     ///< The sum of the blocks.
  AccessOperation op;

  std::vector<Block> blocks;
  std::vector<std::shared_ptr<Region>> regions;
  Remote remote;                          ///< Keeps `op.window` alive.
  std::unique_ptr<Stage> stage;           ///< If some block is on a device.
  std::unique_ptr<RequestStream> stream;  ///< Keeps `op.stream` alive.
  std::unique_ptr<Overflow> overflow;     ///< Likewise `op.overflow`.

  RequestList::Link among_prepared{this};
  RequestList::Link among_counted{this};  ///< See DepthLimit.

  // For `wait_any`.
  std::uint64_t marked_ticket = 0;           ///< The start that it saw finished, and serves before looking again.
  std::atomic<std::uint64_t> awaited_in{0};  ///< The last round that listed it. Relaxed: it only spares a wake-up.

  // While it is in a Poller.
  PolledRequests* poller = nullptr;
  std::uint64_t key = 0;
  RequestList::Link among_polled{this};

  // Once its Request is gone.
  RequestState* next_detached = nullptr;
  std::unique_ptr<std::byte[]> copy;  ///< Of the application's memory.
};

/// Keeps to `Options::depth`. The inline wait cannot take the lock to say that a request has ended, so each keeps its
/// place from one start to the next, until another needs it.
class DepthLimit {
 public:
  explicit DepthLimit(std::uint32_t depth) noexcept : depth_(depth), free_(depth) {}

  /// False if that many others are started.
  [[nodiscard]] bool admit(RequestState& request) noexcept;
  void release(RequestState& request) noexcept;

 private:
  std::uint32_t depth_;
  std::uint32_t free_;
  RequestList counted_;
};

}  // namespace hetcomm::detail
