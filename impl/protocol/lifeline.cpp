#include "protocol/lifeline.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/wire.hpp"
#include "os/socket.hpp"
#include "os/system.hpp"

namespace hetcomm::detail {
namespace {

using namespace std::chrono_literals;

// Signals that a peer never reads would in the end close its window, and the goodbye could not follow them. So past
// half of this many they ask for an answer, and past all of them they wait for it.
constexpr unsigned max_unanswered = 128;
// So that one signal tells of many deliveries.
constexpr auto news_delay = 8ms;
// An unreliable sender tells its count this often, so that its peer can count what is lost.
constexpr auto count_interval = 50ms;
// A goodbye is sent before the other connections end, so it comes late only if its packet was lost.
constexpr std::chrono::nanoseconds longest_wait_for_goodbye = 1s;

bool is_silence(int error) noexcept { return !os::would_block(error) && error != ECONNRESET && error != EPIPE; }

}  // namespace

Lifeline::Lifeline(os::Stream socket, Timeout peer_timeout, Delivery delivery)
    : socket_(std::move(socket)),
      watch_(socket_.get(), peer_timeout, SilenceWatch::PeerWindow::stays_open),
      quarter_(peer_timeout == forever ? forever : Timeout(peer_timeout.duration() / 4)),
      reliable_(delivery == Delivery::reliable),
      pings_(peer_timeout.duration() < SilenceWatch::least_timeout_for_probes),
      last_signal_(os::Clock::now()) {
  if (!pings_) return;
  // A quarter passes before the next ping and half before it is given up on, which leaves a quarter for the timers.
  os::set_option(socket_.get(), IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<int>(peer_timeout.duration() / 2ms));
}

void Lifeline::count_lost() noexcept {
  const std::uint64_t missing = peer_sent_ - std::min(peer_sent_, tally_.received);
  // Until the goodbye, the peer's count may be older than this side's.
  tally_.lost = verdict_ == Status::closed ? missing : std::max(tally_.lost, missing);
}

Report Lifeline::report() const noexcept {
  Report report{tally_, peer_received_, reason_};
  report.lost = std::max(report.lost, peer_dropped_);
  report.delivered = std::min(report.delivered, report.sent);
  return report;
}

void Lifeline::acknowledge(std::uint64_t delivered) noexcept {
  delivered_ = delivered;
  if (peer_received_) tell_within({});
  if (news_due_ == os::never) tell_within(news_delay);
}

void Lifeline::tell_now() noexcept {
  read_signals();
  if (verdict_ == Status::ok) say(Signal::Kind::news);
}

void Lifeline::tell_withdrawal() noexcept {
  ++withdrawals_;
  read_signals();
  if (verdict_ == Status::ok && unanswered_ < max_unanswered) say(Signal::Kind::news);
}

os::Time Lifeline::next_signal() const noexcept {
  if (unanswered_ >= max_unanswered) return os::never;
  const bool owes_count = !reliable_ && sent_as_told_ != tally_.sent;
  const Timeout interval = owes_count ? Timeout(count_interval) : pings_ ? quarter_ : forever;
  return std::min(news_due_, os::deadline_after(interval, last_signal_));
}

void Lifeline::check_liveness() noexcept {
  if (silent_) return;
  read_signals();
  last_checked_ = os::Clock::now();
  if (last_checked_ >= give_up_) {
    if (verdict_ != Status::ok) return decide(verdict_, true, reason_);
    return give_up(Status::disconnected, "the endpoint's connection for data was cut or went silent; connect again");
  }
  if (verdict_ != Status::ok) return;
  if (watch_.finds_silence(last_checked_)) return lose_host();
  if (last_checked_ >= next_signal()) say(Signal::Kind::news);
}

void Lifeline::read_signals() noexcept {
  if (verdict_ != Status::ok) return;
  // More than an honest peer leaves unread.
  std::array<std::byte, 2 * max_unanswered * Signal::wire_size> bytes;
  std::ranges::copy(partial_, bytes.begin());
  iovec room{&bytes[partial_size_], bytes.size() - partial_size_};
  const ssize_t count = socket_.receive({&room, 1});
  if (socket_.is_forged()) return give_up(Status::failed, os::forged_stream);
  if (count < 0 && os::would_block(errno)) return;
  if (count <= 0) return count < 0 && is_silence(errno) ? lose_host() : decide(Status::disconnected, false);

  bool is_pinged = false;
  std::span<const std::byte> rest = std::span(bytes).first(partial_size_ + static_cast<std::size_t>(count));
  for (; rest.size() >= Signal::wire_size; rest = rest.subspan(Signal::wire_size)) {
    const auto signal = decode<Signal>(rest);
    // A peer that is closing waits to hear that its messages have come, and the kernel may put that off for 40 ms.
    is_pinged |= signal.kind == Signal::Kind::ping || signal.kind == Signal::Kind::closing;
    take(signal);
    if (verdict_ != Status::ok) return;
  }
  std::ranges::copy(rest, partial_.begin());
  partial_size_ = rest.size();
  unanswered_ = 0;  // A side reads before it signals.
  if (is_pinged) say(Signal::Kind::news);
}

void Lifeline::take(const Signal& signal) noexcept {
  using enum Signal::Kind;
  if (signal.kind < news || signal.kind > goodbye) return give_up(Status::failed);
  peer_sent_ = signal.sent;
  peer_has_ = signal.received;
  peer_dropped_ = signal.dropped;
  peer_withdrawals_ = signal.withdrawals;
  pings_heard_ += signal.kind == ping ? 1 : 0;
  tally_.delivered = signal.delivered;
  const auto known = std::exchange(peer_flows_, signal.flows).consumed;  // Credits may also come by a quicker way.
  std::ranges::transform(known, signal.flows.consumed, peer_flows_.consumed.begin(), std::ranges::max);
  if (signal.kind == closing || signal.kind == goodbye) peer_received_ = signal.received;
  if (signal.kind == goodbye) decide(Status::closed, false);
}

void Lifeline::decide(Status verdict, bool silent, const char* reason) noexcept {
  heard_data();
  verdict_ = verdict;
  silent_ = silent;
  reason_ = reason;
}

void Lifeline::give_up(Status verdict, const char* reason) noexcept {
  if (verdict_ != Status::ok) return;
  hang_up();
  decide(verdict, true, reason);
}

void Lifeline::lose_host() noexcept {
  give_up(Status::disconnected, "the peer's host stopped answering; check the link, and Options::peer_timeout");
}

void Lifeline::arm(os::PollSet& set) const {
  if (silent_) return;
  set.wake_by(give_up_);
  if (verdict_ != Status::ok) return;
  set.watch(socket_.get(), POLLIN);
  set.wake_by(socket_.has_buffered() ? os::Time() : next_signal());
  watch_.arm(set);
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
  read_signals();
  say(Signal::Kind::goodbye);
}

void Lifeline::hang_up() const noexcept { ::shutdown(socket_.get(), SHUT_RDWR); }

void Lifeline::say(Signal::Kind kind) noexcept {
  sent_as_told_ = tally_.sent;
  last_signal_ = os::Clock::now();
  news_due_ = os::never;
  if (++unanswered_ > max_unanswered / 2 && kind == Signal::Kind::news) kind = Signal::Kind::ping;
  watch_.note_write();
  const Signal signal{kind, tally_.sent, tally_.received, tally_.dropped, delivered_, withdrawals_, flows_};
  auto bytes = encode(signal);
  iovec piece{bytes.data(), bytes.size()};
  const ssize_t count = socket_.send({&piece, 1});
  // A cipher takes all, and leaves the socket's error in errno.
  if (count == Signal::wire_size && socket_.unsent() == 0) return;
  if (socket_.cipher && !os::would_block(errno)) return is_silence(errno) ? lose_host() : void();
  // Only a kernel that is out of memory takes less. What followed a part would be misread.
  if (count > 0) return hang_up();
  if (is_silence(errno)) return lose_host();
  if (os::would_block(errno)) tell_within(news_delay);
}

}  // namespace hetcomm::detail
