// Blocking calls take no turns. Without `Options::realtime`, turns never strand a send that `start` could have
// finished: on TCP the library's thread goes on if no call follows, a thread with a real-time policy sends without
// turns, and on shm a send from the caller's own memory has a long first turn. With it, all turns are short.
#pragma once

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
};

inline const TurnPolicy long_turns;

}  // namespace hetcomm::detail
