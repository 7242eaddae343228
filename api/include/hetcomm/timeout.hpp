// The time limit that every waiting call takes (R6).
#pragma once

#include <chrono>

namespace hetcomm {

/// How long a call may wait: any `std::chrono` duration, or `forever`. Zero or less polls.
class Timeout {
 public:
  template <class Rep, class Period>
  constexpr Timeout(std::chrono::duration<Rep, Period> duration) noexcept {  // NOLINT(*-explicit-*)
    // Compared as floating point, because hours::max() overflows in nanoseconds.
    const std::chrono::duration<double> seconds = duration;
    if (seconds >= std::chrono::years(100)) {
      duration_ = std::chrono::nanoseconds::max();
    } else if (seconds.count() > 0) {
      duration_ = std::chrono::ceil<std::chrono::nanoseconds>(duration);
    }
  }

  /// Never negative; `nanoseconds::max()` for `forever`.
  [[nodiscard]] constexpr std::chrono::nanoseconds duration() const noexcept { return duration_; }

  friend constexpr bool operator==(Timeout, Timeout) = default;

 private:
  std::chrono::nanoseconds duration_{0};
};

inline constexpr Timeout forever{std::chrono::nanoseconds::max()};

}  // namespace hetcomm
