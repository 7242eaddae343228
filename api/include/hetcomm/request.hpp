// Non-blocking transfers: prepared once, started many times.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include <hetcomm/result.hpp>
#include <hetcomm/stream.hpp>
#include <hetcomm/timeout.hpp>

namespace hetcomm {

namespace detail {
struct Internals;

/// How a transfer ended. The order differs from Result's, so that no load spans several of the stores that filled it.
struct Ending {
  std::uint32_t note = 0;
  std::atomic<bool> finished{false};  ///< Stored last, with release.
  Route route = Route::none;
  Status status = Status::ok;
  std::uint64_t bytes = 0;
};

/// What the inline paths need of a request. Two more calls would take a third of the time of a small message.
struct RequestHead {
  using Starter = Status (*)(RequestHead& head, std::uint32_t note) noexcept;
  Starter start = nullptr;
  // Relaxed: other threads use them only under the endpoint's lock, and take either value.
  std::atomic<const Ending*> ending{nullptr};
  std::atomic<std::uint64_t> ticket{0};  ///< Not zero while a result is owed.
};
}  // namespace detail

/// A transfer whose blocks are checked and registered. It keeps its Buffers alive, and may outlive its endpoint.
/// One thread at a time uses it, but any may `cancel` it meanwhile (R10).
///
/// Destroying a started request loses nothing (R7). A send, write or atomic goes on, from a copy unless its memory is
/// from `Buffer::allocate`. A receive leaves its message to the next one. Only `cancel` takes a transfer back.
class HETCOMM_API Request {
 public:
  Request() noexcept = default;
  Request(Request&& other) noexcept;
  Request& operator=(Request&& other) noexcept;
  ~Request();

  /// Begins the transfer; a send carries `note`. After `ok`, exactly one result follows, from `wait`, `wait_any`
  /// or a Poller, and it is there that an ended endpoint shows. Any other status means that nothing was started.
  [[nodiscard, gnu::always_inline]] Status start(std::uint32_t note = 0) noexcept {
    return head_ != nullptr ? head_->start(*head_, note) : Status::invalid_argument;
  }

  /// The same, with only the first `bytes` of the blocks.
  [[nodiscard]] Status start_prefix(std::size_t bytes, std::uint32_t note = 0) noexcept;

  /// Hands over the result, after which the request can be started again. `timed_out` changes nothing.
  /// With no result owed, returns `invalid_argument`.
  [[gnu::always_inline]] Result wait(Timeout timeout) noexcept {
    detail::RequestHead* const head = head_;
    const detail::Ending* const ending = success_of(head);
    if (ending == nullptr) [[unlikely]] {
      const Result late = await(timeout);  // Copied, so that the caller's Result can stay in registers.
      return {late.status, late.route, late.note, late.bytes, late.previous};
    }
    const Result result{Status::ok, ending->route, ending->note, ending->bytes};
    head->ticket.store(0, std::memory_order_relaxed);
    return result;
  }

  /// True if the transfer was taken back with no effect on the peer: its result is then `cancelled`.
  /// False if it has ended, or is too far along.
  bool cancel() noexcept;

  /// From the next start on, the transfer takes its turn in `stream`, in place of waiting for the default stream: it
  /// begins after the work that the stream had at the start, and later work waits for its end, whatever the result.
  /// The library's thread then advances the endpoint, so the CPU need not wait. Throws Error, as it does if started.
  /// A start cannot be captured in a graph, and a transfer that needs the default stream waits while a capture makes
  /// that unusable.
  void order_with(const Stream& stream);

 private:
  friend struct detail::Internals;

  /// Null unless a result is owed, and is `ok`.
  [[nodiscard, gnu::always_inline]] static const detail::Ending* success_of(const detail::RequestHead* head) noexcept {
    if (head == nullptr || head->ticket.load(std::memory_order_relaxed) == 0) return nullptr;
    const detail::Ending* const ending = head->ending.load(std::memory_order_relaxed);
    return ending->finished.load(std::memory_order_acquire) && ending->status == Status::ok ? ending : nullptr;
  }
  Result await(Timeout timeout) noexcept;

  detail::RequestHead* head_ = nullptr;
};

/// Starts each in turn, so that none waits for another that has the same stream. An exchange needs that: each side's
/// receive would otherwise hold back the send that the other is waiting for. It stops at a start that is not `ok`.
[[nodiscard]] HETCOMM_API Status start_together(std::span<Request* const> requests) noexcept;

/// What `wait_any` found.
struct [[nodiscard]] Ready {
  static constexpr std::size_t none = SIZE_MAX;
  std::size_t index = none;  ///< The request whose result this is; `none` if the wait itself timed out or failed.
  Result result;
};

/// Waits for one of the started requests, on any mix of endpoints, and hands over its result. A request that has
/// ended is served before any other is served twice. Null and idle requests are passed over; all idle is an error.
/// Each call looks at every request, so for more than a few, use a Poller.
/// It spins if one of the endpoints does. With `Options::realtime`, it is ready for 1024 requests on 16 endpoints, in
/// the thread that made them.
HETCOMM_API Ready wait_any(std::span<Request* const> requests, Timeout timeout) noexcept;

}  // namespace hetcomm
