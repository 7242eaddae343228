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
