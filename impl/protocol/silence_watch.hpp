#pragma once

#include "os/poll.hpp"

namespace hetcomm::detail {

/// Finds out that the host at the other end of a TCP socket has stopped answering. One whose program merely does not
/// read goes on answering.
///
/// The kernel probes an idle connection, and makes its socket fail. It does not while anything is unacknowledged, and
/// would then try for a quarter of an hour. So this looks at the socket after a write, and otherwise needs no timer.
class SilenceWatch {
 public:
  /// The probes of a shut window are so far apart that the loss of one would pass for silence. Such a connection is
  /// watched from its other end, where it is idle.
  enum class PeerWindow : bool { stays_open, may_shut };

  /// Throws Error.
  SilenceWatch(int socket, Timeout peer_timeout, PeerWindow window);

  /// The kernel counts in seconds, so below this `peer_timeout` its probes come too late or too seldom.
  static constexpr std::chrono::seconds least_timeout_for_probes{8};

  void note_write() noexcept {
    if (next_check_ == os::never) next_check_ = os::deadline_after(interval_);
  }
  void arm(os::PollSet& set) const noexcept { set.wake_by(next_check_); }
  [[nodiscard]] bool finds_silence(os::Time now) noexcept { return now >= next_check_ && check(now); }

 private:
  bool check(os::Time now) noexcept;

  int socket_;
  PeerWindow window_;
  Timeout interval_;
  os::Time next_check_ = os::never;
};

}  // namespace hetcomm::detail
