#include "transport/ip/lifeline.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <climits>

#include "base/wire.hpp"
#include "os/socket.hpp"
#include "os/system.hpp"

namespace hetcomm::detail {
namespace {

using namespace std::chrono_literals;

// Pings that a peer never reads would in the end close its window, which TCP_USER_TIMEOUT takes for silence.
// Past this many, the kernel's own probes watch the link alone.
constexpr unsigned max_unanswered = 256;
// An unreliable sender pings this often, so that its peer can count what is lost, unless a few pings are unanswered.
constexpr auto count_interval = 50ms;
constexpr unsigned max_unanswered_counts = 8;
// A goodbye is sent before the other connections end, so it comes late only if its packet was lost.
constexpr std::chrono::nanoseconds longest_wait_for_goodbye = 1s;

}  // namespace

Lifeline::Lifeline(os::Fd socket, Timeout peer_timeout, Delivery delivery)
    : socket_(std::move(socket)),
      quarter_(peer_timeout == forever ? forever : Timeout(peer_timeout.duration() / 4)),
      reliable_(delivery == Delivery::reliable),
      last_ping_(os::Clock::now()) {
  os::set_option(socket_.get(), IPPROTO_TCP, TCP_NODELAY, 1);
  os::keep_alive(socket_.get(), peer_timeout);
  if (peer_timeout == forever) return;
  // A quarter passes before the next ping and half before it is given up on, which leaves a quarter for the timers.
  const auto half = std::chrono::duration_cast<std::chrono::milliseconds>(peer_timeout.duration() / 2).count();
  os::set_option(socket_.get(), IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<int>(std::min<std::int64_t>(half, INT_MAX)));
}

void Lifeline::count_lost() noexcept {
  const std::uint64_t missing = peer_sent_ - std::min(peer_sent_, tally_.received);
  // Until the goodbye, the peer's count may be older than this side's.
  tally_.lost = verdict_ == Status::closed ? missing : std::max(tally_.lost, missing);
}

Report Lifeline::report() const noexcept {
  Report report{tally_, peer_received_, reason_};
  report.lost = std::max(report.lost, peer_dropped_);
  return report;
}

void Lifeline::check_liveness() noexcept {
  if (silent_) return;
  if (verdict_ == Status::ok) read_signals();
  last_tended_ = os::Clock::now();
  if (last_tended_ >= give_up_) {
    if (verdict_ != Status::ok) return decide(verdict_, true, reason_);
    hang_up();
    return decide(Status::disconnected, true, "one of the endpoint's connections was cut; connect again");
  }
  if (verdict_ == Status::ok &&
      last_tended_ >= os::deadline_after(owes_count() ? count_interval : quarter_, last_ping_)) {
    last_ping_ = last_tended_;
    if (unanswered_ < max_unanswered) {
      ++unanswered_;
      say(Signal::Kind::ping);
    }
  }
}

bool Lifeline::owes_count() const noexcept {
  return !reliable_ && sent_as_told_ != tally_.sent && unanswered_ < max_unanswered_counts;
}

void Lifeline::check_if_due() noexcept {
  if (os::Clock::now() - last_tended_ >= 1ms) check_liveness();
}

void Lifeline::read_signals() noexcept {
  // More than an honest peer leaves unread.
  std::array<std::byte, 3 * max_unanswered * Signal::wire_size> bytes;
  std::ranges::copy(partial_, bytes.begin());
  const ssize_t count = os::receive_some(socket_.get(), std::span(bytes).subspan(partial_size_));
  if (count < 0 && os::would_block(errno)) return;
  if (count < 0 && errno != ECONNRESET && errno != EPIPE) {
    return decide(Status::disconnected, true,
                  "the peer's host stopped answering; check the link, and Options::peer_timeout");
  }
  if (count <= 0) return decide(Status::disconnected, false);

  bool pinged = false;
  std::span<const std::byte> rest = std::span(bytes).first(partial_size_ + static_cast<std::size_t>(count));
  for (; rest.size() >= Signal::wire_size; rest = rest.subspan(Signal::wire_size)) {
    pinged |= take(decode<Signal>(rest));
    if (verdict_ != Status::ok) return;
  }
  std::ranges::copy(rest, partial_.begin());
  partial_size_ = rest.size();
  unanswered_ = 0;
  if (pinged) say(Signal::Kind::pong);
}

bool Lifeline::take(const Signal& signal) noexcept {
  using enum Signal::Kind;
  if (signal.kind != ping && signal.kind != pong && signal.kind != closing && signal.kind != goodbye) {
    hang_up();
    decide(Status::failed, true);
    return false;
  }
  peer_sent_ = signal.sent;
  peer_dropped_ = signal.dropped;
  if (signal.kind == closing || signal.kind == goodbye) peer_received_ = signal.received;
  if (signal.kind == goodbye) decide(Status::closed, false);
  return signal.kind == ping;
}

void Lifeline::decide(Status verdict, bool silent, const char* reason) noexcept {
  heard_data();
  verdict_ = verdict;
  silent_ = silent;
  reason_ = reason;
}

void Lifeline::arm(os::PollSet& set) const {
  if (silent_) return;
  set.wake_by(give_up_);
  if (verdict_ != Status::ok) return;
  set.watch(socket_.get(), POLLIN);
  set.wake_by(os::deadline_after(owes_count() ? count_interval : quarter_, last_ping_));
}

void Lifeline::expect_verdict() noexcept {
  if (give_up_ == os::never) {
    give_up_ = os::deadline_after(2 * std::min(quarter_.duration(), longest_wait_for_goodbye / 2));
  }
  check_liveness();
}

void Lifeline::heard_data() noexcept {
  give_up_ = os::deadline_after(quarter_ == forever ? forever : Timeout(quarter_.duration() * 2));
  // The application may have paused for longer than that, with the rest of the data still to come.
  if (verdict_ != Status::failed && reason_ == nullptr) silent_ = false;
}

void Lifeline::stop_receiving() noexcept {
  if (!std::exchange(said_closing_, true)) say(Signal::Kind::closing);
}

void Lifeline::say_goodbye() noexcept {
  // Closing over unread bytes resets the connection, and a goodbye that was lost would then not be sent again.
  if (verdict_ == Status::ok) read_signals();
  say(Signal::Kind::goodbye);
}

void Lifeline::hang_up() const noexcept { ::shutdown(socket_.get(), SHUT_RDWR); }

void Lifeline::say(Signal::Kind kind) noexcept {
  sent_as_told_ = tally_.sent;
  const ssize_t count =
      os::send_some(socket_.get(), encode(Signal{kind, tally_.sent, tally_.received, tally_.dropped}));
  // Only a kernel that is out of memory takes a part, and what followed that would be misread.
  if (count > 0 && static_cast<std::size_t>(count) != Signal::wire_size) hang_up();
}

}  // namespace hetcomm::detail
