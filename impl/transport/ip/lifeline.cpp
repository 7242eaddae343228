#include "transport/ip/lifeline.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <array>
#include <climits>

#include "os/socket.hpp"
#include "os/system.hpp"
#include "transport/ip/meeting.hpp"

namespace hetcomm::detail {
namespace {

// Pings that a peer never reads would in the end close its window, which TCP_USER_TIMEOUT takes for silence.
// Past this many, the kernel's own probes watch the link alone.
constexpr unsigned max_unanswered = 1024;

}  // namespace

Lifeline::Lifeline(os::Fd socket, Timeout peer_timeout)
    : socket_(std::move(socket)),
      quarter_(peer_timeout == forever ? forever : Timeout(peer_timeout.duration() / 4)),
      next_ping_(os::deadline_after(quarter_)) {
  os::set_option(socket_.get(), IPPROTO_TCP, TCP_NODELAY, 1);
  keep_alive(socket_.get(), peer_timeout);
  if (peer_timeout == forever) return;
  // A quarter passes before the next ping and half before it is given up on, which leaves a quarter for the timers.
  const auto half = std::chrono::duration_cast<std::chrono::milliseconds>(peer_timeout.duration() / 2).count();
  os::set_option(socket_.get(), IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<int>(std::min<std::int64_t>(half, INT_MAX)));
}

void Lifeline::tend() noexcept {
  if (silent_) return;
  if (verdict_ == Status::ok) read_signals();
  last_tended_ = os::Clock::now();
  if (last_tended_ >= give_up_) return decide(verdict_ == Status::ok ? Status::disconnected : verdict_, true);
  if (verdict_ == Status::ok && last_tended_ >= next_ping_) {
    next_ping_ = os::deadline_after(quarter_, last_tended_);
    if (unanswered_ < max_unanswered) {
      ++unanswered_;
      say(Signal::ping);
    }
  }
}

void Lifeline::tend_if_due() noexcept {
  if (os::Clock::now() - last_tended_ >= std::chrono::milliseconds(1)) tend();
}

void Lifeline::read_signals() noexcept {
  std::array<Signal, 2 * max_unanswered> signals;
  const ssize_t count = os::receive_some(socket_.get(), std::as_writable_bytes(std::span(signals)));
  if (count < 0 && os::would_block(errno)) return;
  if (count <= 0) return decide(Status::disconnected, count < 0 && errno != ECONNRESET && errno != EPIPE);

  bool pinged = false;
  for (const Signal signal : std::span(signals).first(static_cast<std::size_t>(count))) {
    if (signal == Signal::goodbye) return decide(Status::closed, false);
    if (signal != Signal::ping && signal != Signal::pong) {
      hang_up();
      return decide(Status::failed, true);
    }
    pinged = pinged || signal == Signal::ping;
  }
  unanswered_ = 0;
  if (pinged) say(Signal::pong);
}

void Lifeline::decide(Status verdict, bool silent) noexcept {
  verdict_ = verdict;
  silent_ = silent;
  heard_data();
}

void Lifeline::arm(os::PollSet& set) const {
  if (silent_) return;
  set.wake_by(give_up_);
  if (verdict_ != Status::ok) return;
  set.watch(socket_.get(), POLLIN);
  set.wake_by(next_ping_);
}

void Lifeline::expect_verdict() noexcept {
  if (give_up_ == os::never) heard_data();
  tend();
}

void Lifeline::heard_data() noexcept {
  give_up_ = os::deadline_after(quarter_ == forever ? forever : Timeout(quarter_.duration() * 2));
}

void Lifeline::say_goodbye() noexcept {
  // Closing over unread bytes resets the connection, and a goodbye that was lost would then not be sent again.
  if (verdict_ == Status::ok) read_signals();
  say(Signal::goodbye);
}

void Lifeline::hang_up() const noexcept { ::shutdown(socket_.get(), SHUT_RDWR); }

void Lifeline::say(Signal signal) const noexcept { os::send_some(socket_.get(), std::as_bytes(std::span(&signal, 1))); }

}  // namespace hetcomm::detail
