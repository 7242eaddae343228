// The calls of ProtocolChannel that end a connection, or find that the peer has (R8).
#include "protocol/protocol_channel.hpp"

namespace hetcomm::detail::protocol {
namespace {

using namespace std::chrono_literals;

// A peer's goodbye may overtake the last completions.
constexpr auto linger = 20ms;
// How long an access that has raced a withdrawal may go unanswered.
constexpr auto doubt_limit = 250ms;

}  // namespace

Report ProtocolChannel::report() noexcept {
  if (driver_->traits().is_lossy && !has_ended_) {
    while (progress()) {
    }
    if (receiver_.idle() && !receiver_.peek().ok()) lifeline_.count_lost();
  }
  Report report = lifeline_.report();
  report.writes_lost = verdict_ != Status::ok && initiator_ && initiator_->has_lost_writes(peer_received());
  if (receiver_.is_out_of_memory()) report.reason = no_memory_to_keep_message;
  return report;
}

void ProtocolChannel::stop_receiving() noexcept {
  if (!receiver_.idle() || has_ended_) return;
  lifeline_.stop_receiving();
  receiver_.discard();
}

bool ProtocolChannel::drained() noexcept {
  sender_.push();
  if (!sender_.idle()) return false;
  const bool owes_messages =
      verdict_ == Status::ok && lifeline_.verdict_on_sends() == Status::ok && sender_.posted() > lifeline_.peer_has();
  if (owes_messages && initiator_ && std::exchange(confirmed_, sender_.posted()) != sender_.posted()) {
    initiator_->note_frames();
  }
  return flushed() && (!owes_messages || driver_->drained(writer_.total() - sender_.end_of_last()));
}

void ProtocolChannel::hang_up() noexcept {
  lifeline_.hang_up();
  driver_->interrupt();
}

void ProtocolChannel::end(Status status) noexcept {
  if (!std::exchange(has_ended_, true)) {
    driver_->close();
    if (rdma_ != nullptr) rdma_->stop(was_busy_ || receiver_.may_be_written_to() || initiator_->is_busy());
  }
  verdict_ = status;
  sender_.finish_all(status);
  receiver_.finish_all(status);
  if (initiator_) initiator_->finish_all(status);
}

void ProtocolChannel::watch_doubt() noexcept {
  if (!initiator_ || is_offloaded() || lifeline_.verdict() != Status::ok) return;
  if (!initiator_->is_in_doubt()) give_up_ = os::never;
  if (initiator_->is_in_doubt() && has_waited(doubt_limit)) {
    lifeline_.give_up(Status::disconnected,
                      "an access overtook the withdrawal of its buffer; withdraw only what the peer has stopped using");
  }
}

bool ProtocolChannel::has_waited(Timeout limit) noexcept {
  if (give_up_ == os::never) give_up_ = os::deadline_after(limit);
  return os::Clock::now() >= give_up_;
}

bool ProtocolChannel::fail() noexcept {
  hang_up();
  end(Status::failed);
  return true;
}

bool ProtocolChannel::wind_down() noexcept {
  if (reader_.is_garbled() && !has_ended_) return fail();
  if (verdict_ != Status::ok) return false;
  if (driver_->fault() != Status::ok) lifeline_.expect_verdict();
  if (driver_->fault() == Status::failed) lifeline_.give_up(Status::failed, driver_->reason());
  const Status verdict = lifeline_.verdict();
  if (verdict == Status::ok) {
    return lifeline_.verdict_on_sends() != Status::ok && sender_.finish_all(Status::closed, peer_received());
  }
  was_busy_ = initiator_ && initiator_->is_busy();
  if (verdict == Status::closed && was_busy_ && is_offloaded() && driver_->fault() == Status::ok && !has_waited(linger))
    return false;
  verdict_ = verdict;
  give_up_ = os::never;
  driver_->lose_peer(verdict);
  sender_.finish_all(verdict, peer_received());
  if (initiator_) initiator_->finish_all(verdict);
  return true;
}

bool ProtocolChannel::end_if_exhausted() noexcept {
  if (verdict_ == Status::ok) return false;
  const bool may_come = reader_.want(messages) || !(driver_->has_ended() || lifeline_.is_silent());
  if (may_come && !lifeline_.has_received_all()) return false;
  lifeline_.count_lost();
  end(verdict_);
  return true;
}

}  // namespace hetcomm::detail::protocol
