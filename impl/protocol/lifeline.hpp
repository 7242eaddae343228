#pragma once

#include <array>

#include <hetcomm/options.hpp>

#include "channel/report.hpp"
#include "os/stream.hpp"
#include "protocol/silence_watch.hpp"

namespace hetcomm::detail {

/// What a side knows of the frames between it and its peer. Positions count the bytes of one flow.
struct FlowCounts {
  std::array<std::uint64_t, 4> consumed{};
  // The last message that was taken back after a part of it had gone: its number, and where its frames end.
  std::uint64_t withdrawn_message = 0;
  std::uint64_t withdrawn_end = 0;
  /// No request is behind the messages from this position on, so a target need not read past them.
  std::uint64_t requests_before = std::uint64_t{64} << 10;
};

/// The control connection: a TCP connection that carries no messages, and tells what became of a networked peer and of
/// its messages (R8). What it does carry are signals, which are fixed-size records of this side's counts.
///
/// The peer's kernel answers its probes and pings, so a peer that is slow, busy or stopped stays alive. Whatever a
/// receiver has to tell a sender goes here too: on the connection for messages, bytes that the sender left unread
/// would reset it at the sender's exit, and destroy the messages that its kernel had yet to deliver.
class Lifeline {
 public:
  /// Throws Error.
  Lifeline(os::Stream socket, Timeout peer_timeout, Delivery delivery);

  /// The verdict is how the connection ended. It is `ok` while the peer is there.
  [[nodiscard]] Status verdict() const noexcept { return verdict_; }
  /// The same for a send, which is `closed` as soon as the peer has stopped receiving.
  [[nodiscard]] Status verdict_on_sends() const noexcept {
    return verdict_ == Status::ok && peer_received_ ? Status::closed : verdict_;
  }

  /// The verdict is in, and no more data will come on any other connection.
  [[nodiscard]] bool is_silent() const noexcept { return silent_; }

  /// The channel counts `sent`, `received` and `dropped` here. Every signal tells them to the peer, and the flows too.
  [[nodiscard]] Stats& tally() noexcept { return tally_; }
  [[nodiscard]] FlowCounts& flows() noexcept { return flows_; }
  [[nodiscard]] FlowCounts& peer_flows() noexcept { return peer_flows_; }
  /// How many messages the peer is known to have received.
  [[nodiscard]] std::uint64_t peer_has() const noexcept { return peer_has_; }
  /// The peer has closed, and every message that it sent has been received.
  [[nodiscard]] bool has_received_all() const noexcept {
    return verdict_ == Status::closed && tally_.received + peer_dropped_ >= peer_sent_;
  }
  /// Call it when no message is left to receive: the others that the peer has told of are lost.
  void count_lost() noexcept;
  [[nodiscard]] Report report() const noexcept;

  /// See `Channel::acknowledge`.
  void acknowledge(std::uint64_t delivered) noexcept;
  /// Has `check_liveness` send a signal by then, unless the peer has left too many unread.
  void tell_within(std::chrono::milliseconds delay) noexcept {
    news_due_ = std::min(news_due_, os::deadline_after(delay));
  }
  /// For what is waited for and seldom changes, such as credits.
  void tell_now() noexcept;

  /// Tells the peer at once that an exposure has ended, unless it has many signals left to read.
  void tell_withdrawal() noexcept;
  /// It changes with each withdrawal by the peer, and with each ping, which may stand for one that was not told.
  [[nodiscard]] std::uint64_t withdrawals_heard() const noexcept { return peer_withdrawals_ + pings_heard_; }

  void check_liveness() noexcept;
  /// For a sender that never waits.
  void check_if_due(os::Time now = os::Clock::now()) noexcept {
    if (now - last_checked_ >= std::chrono::milliseconds(1)) check_liveness();
  }
  void arm(os::PollSet& set) const;

  /// Another connection to the peer has ended, so a verdict must follow.
  void expect_verdict() noexcept;
  /// Ends the connection from this side, unless there is a verdict.
  void give_up(Status verdict, const char* reason = nullptr) noexcept;
  /// Data came after the verdict: the kernel of a peer that has ended is still sending what it was given.
  void heard_data() noexcept;

  /// See `Channel::stop_receiving`. Only the first call counts.
  void stop_receiving() noexcept;
  void say_goodbye() noexcept;
  /// Any thread may call this.
  void hang_up() const noexcept;

 private:
  struct Signal {
    enum class Kind : std::uint8_t { news = 1, ping, closing, goodbye };
    Kind kind{};
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
    std::uint64_t dropped = 0;
    std::uint64_t delivered = 0;
    std::uint64_t withdrawals = 0;
    FlowCounts flows{};

    // All that a thread sends shares the kernel's pages, so another size would misalign its messages (see frame.hpp).
    static constexpr std::size_t wire_size = 128;
    void fields(auto& io) {
      io(kind, sent, received, dropped, delivered, withdrawals);
      io(flows.withdrawn_message, flows.withdrawn_end, flows.requests_before);
      for (std::uint64_t& count : flows.consumed) io(count);
    }
  };

  void read_signals() noexcept;
  void take(const Signal& signal) noexcept;
  void decide(Status verdict, bool silent, const char* reason = nullptr) noexcept;
  void lose_host() noexcept;
  [[nodiscard]] os::Time next_signal() const noexcept;
  void say(Signal::Kind kind) noexcept;

  os::Stream socket_;
  SilenceWatch watch_;
  Timeout quarter_;  // Of `peer_timeout`.
  bool reliable_;
  bool pings_;  // The kernel's probes would be too slow.
  Status verdict_ = Status::ok;
  const char* reason_ = nullptr;
  bool silent_ = false;
  bool said_closing_ = false;
  unsigned unanswered_ = 0;
  os::Time last_checked_;
  os::Time last_signal_;
  os::Time news_due_ = os::never;
  os::Time give_up_ = os::never;

  Stats tally_;
  FlowCounts flows_;
  FlowCounts peer_flows_;
  std::uint64_t delivered_ = 0;
  std::uint64_t withdrawals_ = 0;
  std::uint64_t peer_withdrawals_ = 0;
  std::uint64_t pings_heard_ = 0;
  std::uint64_t sent_as_told_ = 0;
  std::uint64_t peer_sent_ = 0;
  std::uint64_t peer_has_ = 0;
  std::uint64_t peer_dropped_ = 0;
  std::optional<std::uint64_t> peer_received_;

  // The start of a signal whose rest has yet to come.
  std::array<std::byte, Signal::wire_size> partial_{};
  std::size_t partial_size_ = 0;
};

}  // namespace hetcomm::detail
