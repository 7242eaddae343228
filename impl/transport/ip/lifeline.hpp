#pragma once

#include <array>

#include <hetcomm/options.hpp>

#include "channel/report.hpp"
#include "os/fd.hpp"
#include "os/poll.hpp"

namespace hetcomm::detail {

/// A TCP connection that carries no messages, and tells what became of a networked peer and of its messages (R8).
///
/// Its pings are acknowledged by the peer's kernel, so a peer that is slow, busy or stopped stays alive. The message
/// connection cannot do this: TCP_USER_TIMEOUT also ends one whose receiver merely does not read.
class Lifeline {
 public:
  Lifeline(os::Fd socket, Timeout peer_timeout, Delivery delivery);

  /// `ok` while the peer is there.
  [[nodiscard]] Status verdict() const noexcept { return verdict_; }
  /// The same for a send, which is `closed` as soon as the peer has stopped receiving.
  [[nodiscard]] Status verdict_on_sends() const noexcept {
    return verdict_ == Status::ok && peer_received_ ? Status::closed : verdict_;
  }

  /// The verdict is in, and no more data will come on any other connection.
  [[nodiscard]] bool is_silent() const noexcept { return silent_; }

  /// The channel counts `sent`, `received` and `dropped` here. Every signal tells them to the peer.
  [[nodiscard]] Stats& tally() noexcept { return tally_; }
  /// The peer has closed, and every message that it sent has been received.
  [[nodiscard]] bool has_received_all() const noexcept {
    return verdict_ == Status::closed && tally_.received + peer_dropped_ >= peer_sent_;
  }
  /// Call it when no message is left to receive: the others that the peer has told of are lost.
  void count_lost() noexcept;
  [[nodiscard]] Report report() const noexcept;

  void check_liveness() noexcept;
  /// For a sender that never waits.
  void check_if_due() noexcept;
  void arm(os::PollSet& set) const;

  /// Another connection to the peer has ended, so a verdict must follow.
  void expect_verdict() noexcept;
  /// Data came after the verdict: the kernel of a peer that has ended is still sending what it was given.
  void heard_data() noexcept;

  /// See `Channel::stop_receiving`. Only the first call counts.
  void stop_receiving() noexcept;
  void acknowledge(std::uint64_t /*delivered*/) noexcept {}
  void say_goodbye() noexcept;
  /// Any thread may call this.
  void hang_up() const noexcept;

 private:
  struct Signal {
    enum class Kind : char { ping = '?', pong = '!', closing = ',', goodbye = '.' };
    Kind kind{};
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
    std::uint64_t dropped = 0;

    static constexpr std::size_t wire_size = 25;
    void fields(auto& io) { io(kind, sent, received, dropped); }
  };

  void read_signals() noexcept;
  /// True for a ping.
  bool take(const Signal& signal) noexcept;
  void decide(Status verdict, bool silent, const char* reason = nullptr) noexcept;
  [[nodiscard]] bool owes_count() const noexcept;
  void say(Signal::Kind kind) noexcept;

  os::Fd socket_;
  Timeout quarter_;  // Of `peer_timeout`.
  bool reliable_;
  Status verdict_ = Status::ok;
  const char* reason_ = nullptr;
  bool silent_ = false;
  bool said_closing_ = false;
  unsigned unanswered_ = 0;
  os::Time last_tended_;
  os::Time last_ping_;
  os::Time give_up_ = os::never;

  Stats tally_;
  std::uint64_t sent_as_told_ = 0;
  std::uint64_t peer_sent_ = 0;
  std::uint64_t peer_dropped_ = 0;
  std::optional<std::uint64_t> peer_received_;

  // The start of a signal whose rest has yet to come.
  std::array<std::byte, Signal::wire_size> partial_{};
  std::size_t partial_size_ = 0;
};

}  // namespace hetcomm::detail
