// Non-blocking transfers: prepared once, started many times.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <hetcomm/result.hpp>
#include <hetcomm/timeout.hpp>

namespace hetcomm {

namespace detail {
struct RequestState;
struct Internals;
}  // namespace detail

/// A transfer whose blocks are checked and registered. It keeps its Buffers alive, and may outlive its endpoint.
/// Destroying a started request cancels it if it can, and otherwise drops its result.
class HETCOMM_API Request {
 public:
  Request() noexcept = default;
  Request(Request&& other) noexcept;
  Request& operator=(Request&& other) noexcept;
  ~Request();

  /// Begins the transfer; a send carries `note`. After `ok`, exactly one result follows, from `wait` or `wait_any`,
  /// and it is there that an ended endpoint shows. Any other status means that nothing was started.
  [[nodiscard]] Status start(std::uint32_t note = 0) noexcept;

  /// The same, with only the first `bytes` of the blocks.
  [[nodiscard]] Status start_prefix(std::size_t bytes, std::uint32_t note = 0) noexcept;

  /// Hands over the result, after which the request can be started again. `timed_out` changes nothing.
  /// With no result owed, returns `invalid_argument`.
  Result wait(Timeout timeout) noexcept;

  /// True if the transfer was taken back with no effect on the peer: its result is then `cancelled`.
  /// False if it has ended, or is too far along.
  bool cancel() noexcept;

 private:
  friend struct detail::Internals;
  detail::RequestState* state_ = nullptr;
};

/// What `wait_any` found.
struct [[nodiscard]] Ready {
  static constexpr std::size_t none = SIZE_MAX;
  std::size_t index = none;  ///< The request whose result this is; `none` with `timed_out` or `invalid_argument`.
  Result result;
};

/// Waits for one of the started requests, on any mix of endpoints, and hands over its result. A request that has
/// ended is served before any other is served twice. Null and idle requests are passed over; all idle is an error.
HETCOMM_API Ready wait_any(std::span<Request* const> requests, Timeout timeout) noexcept;

}  // namespace hetcomm
