// How a transfer or a set-up call ends.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

/// The version of these headers; `version()` gives the library's.
#define HETCOMM_VERSION_MAJOR 1  // NOLINT(*-macro-to-enum,*-macro-usage)
#define HETCOMM_VERSION_MINOR 1  // NOLINT(*-macro-to-enum,*-macro-usage)

#define HETCOMM_API __attribute__((visibility("default")))

namespace hetcomm {

enum class Status : std::uint8_t {
  ok,
  timed_out,         ///< The time ran out (R6).
  truncated,         ///< The message was longer than the receive, which holds its prefix (R3).
  cancelled,         ///< Taken back by `cancel`, or by `close` or `abort` on this side.
  closed,            ///< The peer, or this side, closed the endpoint. No reliable message is missing (R8).
  disconnected,      ///< The peer died, aborted or went silent, or closed and some message is missing (R8).
  busy,              ///< The request is already started, or `Options::depth` others are; or an address is taken.
  unsupported,       ///< This transport lacks the feature.
  invalid_argument,  ///< The call was wrong, and had no effect.
  failed,            ///< A resource was refused, a device failed to copy, or the peer broke the protocol.
};

/// The way that the bytes of a transfer really took.
enum class Route : std::uint8_t {
  none,      ///< Nothing moved.
  direct,    ///< The transport read or wrote the blocks itself, as a socket does.
  buffered,  ///< Through a ring or buffer of the library: a copy on each side.
  mapped,    ///< One copy, between the blocks and the peer's memory.
  in_place,  ///< No copy: the message was built where `claim` pointed.
  staged,    ///< Device memory went through host memory of the library.
};

struct [[nodiscard]] Result {
  Status status = Status::ok;
  Route route = Route::none;
  std::uint32_t note = 0;      ///< Receive: the number that the sender attached.
  std::uint64_t bytes = 0;     ///< The length moved; after `truncated`, the message's true length.
  std::uint64_t previous = 0;  ///< Atomic: the value that the word held before.

  [[nodiscard]] constexpr bool ok() const noexcept { return status == Status::ok; }
  constexpr explicit operator bool() const noexcept { return ok(); }
};

/// A number of messages for each Route.
struct RouteCounts {
  std::array<std::uint64_t, 8> counts{};

  [[nodiscard]] std::uint64_t operator[](Route route) const { return counts.at(static_cast<std::size_t>(route)); }
};

/// Counts the messages of one endpoint.
struct Stats {
  std::uint64_t sent = 0;      ///< Sends that were `ok`.
  std::uint64_t received = 0;  ///< Messages that went into a receive.
  /// Those of `sent` that the peer's application is known to have received. It may lag, and never runs ahead. On a
  /// reliable endpoint they are the first ones, so after a disconnection a sender resumes from here (R16).
  std::uint64_t delivered = 0;
  /// The peer's messages that are known not to have arrived, wherever they were dropped. Once a receive has said
  /// `closed` for the peer, `received + lost` is the peer's `sent`.
  std::uint64_t lost = 0;
  std::uint64_t dropped = 0;  ///< Those of `sent` that were unreliable, and thrown away here with `Route::none`.
  bool writes_lost = false;   ///< A write that was `ok` was then refused, or the endpoint ended before confirming it.

  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;  ///< A truncated message counts with its true length.
  RouteCounts sent_by_route{};
  RouteCounts received_by_route{};
};

/// Thrown by set-up calls, never by transfers. `what()` names the cause and the cure.
/// Out of memory, a set-up call may also throw std::bad_alloc, and a transfer takes a slower route or is `failed`.
class HETCOMM_API Error : public std::runtime_error {
 public:
  Error(Status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  [[nodiscard]] Status status() const noexcept { return status_; }

 private:
  Status status_;
};

/// The enumerator's name.
HETCOMM_API std::string_view to_string(Status status) noexcept;
HETCOMM_API std::string_view to_string(Route route) noexcept;

/// The version of the library in use, as "major.minor.patch".
HETCOMM_API std::string_view version() noexcept;

}  // namespace hetcomm
