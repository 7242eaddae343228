#pragma once

#include <hetcomm/result.hpp>

#include "os/fd.hpp"
#include "os/poll.hpp"

namespace hetcomm::detail {

/// A TCP connection that carries no messages, and tells what became of a networked peer (R8).
///
/// Its pings are acknowledged by the peer's kernel, so a peer that is slow, busy or stopped stays alive. The message
/// connection cannot do this: TCP_USER_TIMEOUT also ends one whose receiver merely does not read.
class Lifeline {
 public:
  Lifeline(os::Fd socket, Timeout peer_timeout);

  /// `ok` while the peer is there.
  [[nodiscard]] Status verdict() const noexcept { return verdict_; }

  /// The verdict is in, and no more data will come on any other connection.
  [[nodiscard]] bool is_silent() const noexcept { return silent_; }

  void tend() noexcept;
  /// For a sender that never waits.
  void tend_if_due() noexcept;
  void arm(os::PollSet& set) const;

  /// Another connection to the peer has ended, so a verdict must follow.
  void expect_verdict() noexcept;
  /// Data came after the verdict: the kernel of a peer that has ended is still sending what it was given.
  void heard_data() noexcept;

  void say_goodbye() noexcept;
  /// Any thread may call this.
  void hang_up() const noexcept;

 private:
  enum class Signal : char { ping = '?', pong = '!', goodbye = '.' };

  void read_signals() noexcept;
  void decide(Status verdict, bool silent) noexcept;
  void say(Signal signal) const noexcept;

  os::Fd socket_;
  Timeout quarter_;  // Of `peer_timeout`.
  Status verdict_ = Status::ok;
  bool silent_ = false;
  unsigned unanswered_ = 0;
  os::Time last_tended_;
  os::Time next_ping_;
  os::Time give_up_ = os::never;
};

}  // namespace hetcomm::detail
