#include "transport/udp/datagram_channel.hpp"

namespace hetcomm::detail {
namespace {

// Room for a burst. The kernel grants at most net.core.rmem_max.
constexpr int receive_buffer = 4 << 20;
// Linux forgets a flow that has had no answer after twice this long, and few others do so sooner.
constexpr std::chrono::seconds keep_alive_interval{15};

}  // namespace

DatagramChannel::DatagramChannel(os::Fd socket, const Options& options)
    : Channel({.polls_per_check = 4}),
      socket_(std::move(socket)),
      coalesces_(options.coalesce),
      outgoing_(socket_.get()),
      incoming_(socket_.get()) {
  os::set_option(socket_.get(), SOL_SOCKET, SO_RCVBUF, receive_buffer);
  os::set_priority(socket_.get(), options.priority);
}

DatagramChannel::DatagramChannel(os::Fd socket, const Options& options, Lifeline lifeline,
                                 std::unique_ptr<Meeting> meeting)
    : DatagramChannel(std::move(socket), options) {
  lifeline_.emplace(std::move(lifeline));
  meeting_ = std::move(meeting);
  next_upkeep_ = os::deadline_after(keep_alive_interval);
  os::allow_sleeping_in_receive(socket_.get());
}

DatagramChannel::DatagramChannel(os::Fd socket, const Options& options,
                                 const std::optional<os::SocketAddress>& destination)
    : DatagramChannel(std::move(socket), options) {
  answers_ = !destination;
  destination ? void(route_.peer = *destination) : incoming_.expect_merging();
  const os::SocketAddress here = os::SocketAddress::local_of(socket_.get());
  needs_control_ = answers_ && here.text() == os::SocketAddress::wildcard(here.family(), here.port()).text();
  if (needs_control_) os::DatagramRoute::ask_for_local_addresses(socket_.get(), here.family());
}

bool DatagramChannel::cancel(Operation& op) noexcept { return sends_.remove(op) || receives_.remove(op); }

bool DatagramChannel::progress() noexcept {
  burst_.note_wait();
  const bool moved = (burst_.is_holding() || !sends_.empty()) && advance_sends();
  if (!receives_.empty() && receive(MSG_DONTWAIT)) return true;
  if (const Status verdict = status(); verdict != Status::ok && ended_ == Status::ok) {
    if (receives_.empty()) {
      const bool had_held = held_.finish_all(verdict);
      return sends_.finish_all(verdict) || had_held || moved;
    }
    lifeline_->count_lost();
    end(verdict);
    return true;
  }
  return moved;
}

void DatagramChannel::acknowledge(std::uint64_t delivered) noexcept {
  if (lifeline_) lifeline_->acknowledge(delivered);
}

void DatagramChannel::check_liveness() noexcept {
  if (!lifeline_) return;
  lifeline_->check_liveness();
  if (os::Clock::now() < next_upkeep_ || status() != Status::ok) return;
  next_upkeep_ = os::deadline_after(keep_alive_interval);
  if (meeting_->needs_keep_alives()) ::send(socket_.get(), nullptr, 0, MSG_DONTWAIT | MSG_NOSIGNAL);
  next_message();  // The peer's keep-alives would in the end fill a socket that is not read.
}

bool DatagramChannel::arm(os::PollSet& set, bool peeking) noexcept {
  const bool reads = !receives_.empty() || peeking;
  // Somebody may be waiting for a request that is held. Other sends are left to the timer.
  if ((reads && !incoming_.empty()) || (!held_.empty() && !lacks_room_)) return false;
  const bool writes = !sends_.empty() || (burst_.is_holding() && lacks_room_);
  if (reads || writes) set.watch(socket_.get(), (reads ? POLLIN : 0) | (writes ? POLLOUT : 0));
  if (lifeline_) lifeline_->arm(set);
  if (meeting_ && meeting_->needs_keep_alives() && status() == Status::ok) set.wake_by(next_upkeep_);
  return !(reads || writes) || status() == Status::ok;
}

Report DatagramChannel::report() noexcept {
  if (lifeline_ && ended_ == Status::ok && !next_message()) lifeline_->count_lost();
  Report report = lifeline_ ? lifeline_->report() : Report{own_tally_};
  report.dropped_late = dropped_late_;
  // The peer's count is exact but late, and third parties have none. The kernel's own shows a full queue at once.
  if (ended_ != Status::closed) report.lost = std::max(report.lost, os::socket_memory(socket_.get()).drops);
  return report;
}

void DatagramChannel::say_goodbye() noexcept {
  if (lifeline_) lifeline_->say_goodbye();
}

void DatagramChannel::hang_up() noexcept {
  if (!lifeline_) return;
  lifeline_->hang_up();
  ::shutdown(socket_.get(), SHUT_RD);  // Ends a sleep_in_receive.
}

void DatagramChannel::end(Status status) noexcept {
  ended_ = status;
  held_.finish_all(status);
  sends_.finish_all(status);
  receives_.finish_all(status);
}

}  // namespace hetcomm::detail
