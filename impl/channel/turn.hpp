// A turn is the part of a long message that a channel moves in one call, before its thread serves other endpoints.
//
// Only requests get short turns: a blocking call has nothing else to serve. A short turn could leave a send unfinished
// that `start` would have completed, and the application may make no further call. Three rules prevent that:
//
//   - On TCP, the library's thread goes on with the send.
//   - A thread with a real-time policy could starve the library's thread, so its turns on TCP are long.
//   - On shm, a send from the caller's own memory has a long first turn.
//
// With `Options::realtime` these rules do not apply, and turns are short whenever the TurnPolicy wants that.
#pragma once

#include <cstdint>

#include "channel/operation.hpp"

namespace hetcomm::detail {

/// Tells a channel how much of a long request to move in one call.
///
/// Turns are short for a thread that also serves an endpoint with no long requests, whose messages must not wait for
/// the whole of this one. Otherwise they are long, which is faster.
class TurnPolicy {
 public:
  virtual ~TurnPolicy() = default;
  /// It is asked only while a request is moving a message that is longer than a short turn.
  [[nodiscard]] virtual bool wants_short_turns() const noexcept { return false; }

  /// Whether `op`, whose message has `length` bytes, should stop after `short_turn` of them.
  [[nodiscard]] bool cuts_short(const Operation& op, std::uint64_t length, std::uint64_t short_turn) const noexcept {
    return !op.blocking && length > short_turn && wants_short_turns();
  }
};

inline const TurnPolicy long_turns;

}  // namespace hetcomm::detail
