// Non-blocking transfers: prepared once, started many times.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include <hetcomm/result.hpp>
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
  const Ending* ending = nullptr;
  std::uint64_t ticket = 0;  ///< Not zero while a result is owed.
};
}  // namespace detail

/// A transfer whose blocks are checked and registered. It keeps its Buffers alive, and may outlive its endpoint.
///
/// Destroying a started request loses nothing (R7). A send, write or atomic goes on, from a copy unless its memory is
/// from `Buffer::allocate`. A receive leaves its message to the next one. Only `cancel` takes a transfer back.
class HETCOMM_API Request {
 public:
  Request() noexcept = default;
  Request(Request&& other) noexcept;
  Request& operator=(Request&& other) noexcept;
  ~Request();

  /// Begins the transfer; a send carries `note`. After `ok`, exactly one result follows, from `wait` or `wait_any`,
  /// and it is there that an ended endpoint shows. Any other status means that nothing was started.
  [[nodiscard, gnu::always_inline]] Status start(std::uint32_t note = 0) noexcept {
    return head_ != nullptr ? head_->start(*head_, note) : Status::invalid_argument;
  }

  /// The same, with only the first `bytes` of the blocks.
  [[nodiscard]] Status start_prefix(std::size_t bytes, std::uint32_t note = 0) noexcept;

  /// Hands over the result, after which the request can be started again. `timed_out` changes nothing.
  /// With no result owed, returns `invalid_argument`.
  [[gnu::always_inline]] Result wait(Timeout timeout) noexcept {
    if (!has_succeeded()) [[unlikely]] {
      const Result late = await(timeout);  // Copied, so that the caller's Result can stay in registers.
      return {late.status, late.route, late.note, late.bytes, late.previous};
    }
    const Result result{Status::ok, head_->ending->route, head_->ending->note, head_->ending->bytes};
    detail::RequestHead* const head = head_;
    ++*ticket_limit_;
    head->ticket = 0;
    return result;
  }

  /// True if the transfer was taken back with no effect on the peer: its result is then `cancelled`.
  /// False if it has ended, or is too far along.
  bool cancel() noexcept;

 private:
  friend struct detail::Internals;

  [[nodiscard, gnu::always_inline]] bool has_succeeded() const noexcept {
    return head_ != nullptr && head_->ticket != 0 && head_->ending->finished.load(std::memory_order_acquire) &&
           head_->ending->status == Status::ok;
  }
  Result await(Timeout timeout) noexcept;

  detail::RequestHead* head_ = nullptr;
  std::uint64_t* ticket_limit_ = nullptr;  // The endpoint's, which rises as results are handed over.
};

/// What `wait_any` found.
struct [[nodiscard]] Ready {
  static constexpr std::size_t none = SIZE_MAX;
  std::size_t index = none;  ///< The request whose result this is; `none` if the wait itself timed out or failed.
  Result result;
};

/// Waits for one of the started requests, on any mix of endpoints, and hands over its result. A request that has
/// ended is served before any other is served twice. Null and idle requests are passed over; all idle is an error.
HETCOMM_API Ready wait_any(std::span<Request* const> requests, Timeout timeout) noexcept;

}  // namespace hetcomm
