#pragma once

namespace hetcomm::detail {

/// Tells a channel how much of a long request to move in one call.
///
/// Turns are short for a thread that serves other endpoints too, whose messages must not wait for the whole of a long
/// one. Otherwise they are long, which takes fewer system calls.
class TurnPolicy {
 public:
  virtual ~TurnPolicy() = default;
  [[nodiscard]] virtual bool wants_short_turns() const noexcept { return false; }
};

inline const TurnPolicy long_turns;

}  // namespace hetcomm::detail
