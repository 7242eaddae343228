#include "protocol/protocol_channel.hpp"

namespace hetcomm::detail::protocol {
namespace {

using namespace std::chrono_literals;
using Kind = Operation::Kind;

// A sender that never waits checks the peer this often.
constexpr auto check_interval = 10ms;
// What Linux lets a socket hold unsent by default.
constexpr std::uint64_t socket_buffer = std::uint64_t{4} << 20;

}  // namespace

ProtocolChannel::ProtocolChannel(std::unique_ptr<Driver> driver, os::Stream lifeline, const Options& options)
    : Channel({.polls_per_check = driver->traits().polls_per_check,
               .serves_when_polled = driver->rdma() != nullptr && !driver->rdma()->rdma_traits().is_offloaded}),
      driver_(std::move(driver)),
      rdma_(driver_->rdma()),
      lifeline_(std::move(lifeline), options.peer_timeout, options.delivery),
      registry_(rdma_ != nullptr ? std::make_unique<Registry>(*rdma_) : nullptr),
      reader_(*driver_, lifeline_),
      writer_(*driver_, lifeline_, options.delivery),
      sender_(*driver_, writer_, lifeline_, registry_.get(), options),
      receiver_(*driver_, reader_, lifeline_, registry_.get(), options.delivery),
      control_(reader_, writer_, lifeline_, sender_, registry_.get(), options.delivery) {
  if (rdma_ == nullptr) return;
  reader_.open(messages);
  initiator_ = std::make_unique<RdmaInitiator>(*registry_, sender_.posted());
  target_ = std::make_unique<RdmaTarget>(*rdma_);
}

// The driver must let go of memory before that is freed.
ProtocolChannel::~ProtocolChannel() {
  if (rdma_ != nullptr && !has_ended_) rdma_->stop(false);
}

// What a short message runs is marked as hot, which keeps it together on a few pages.
[[gnu::hot]] void ProtocolChannel::start_send(Operation& op) noexcept {
  if (const Status end = verdict_ != Status::ok ? verdict_ : lifeline_.verdict_on_sends(); end != Status::ok) {
    return op.finish(end);
  }
  const std::uint64_t after = initiator_ ? initiator_->last_write() : 0;
  const bool is_held = initiator_ && (!target_->notify(writer_) || (after != 0 && after > initiator_->ordered()));
  const bool is_sent = !is_held && sender_.send_at_once(op);
  if (!is_sent) {
    sender_.queue(op, after);
    send();
  }
  if (sender_.has_corked() && sender_.burst().is_due_a_check() && driver_->has_unread()) protect_corked();
  // The writer has checked the lifeline of a driver that resets.
  if (is_sent && driver_->traits().resets && !driver_->traits().copies) return;
  // A sender that never waits must still learn of the peer's end. One that hears from the peer need not ask.
  if (const os::Time now = os::rough_now(); now >= next_check_) [[unlikely]] {
    next_check_ = now + check_interval;
    if (std::exchange(received_at_check_, lifeline_.tally().received) == lifeline_.tally().received) check_liveness();
    if (driver_->traits().copies && !is_offloaded()) progress();
  }
  if ((driver_->traits().copies && sender_.has_unsent()) || is_troubled()) progress();
}

[[gnu::hot]] void ProtocolChannel::start_recv(Operation& op) noexcept {
  if (has_ended_) return op.finish(verdict_);
  receiver_.queue(op);
  if (reader_.is_empty() && !driver_->traits().copies) return;
  guard_reads();
  reader_.allow_system_calls(false);
  if (receive() || receiver_.owes_adverts()) send_control();
}

Result ProtocolChannel::peek() noexcept {
  if (!receiver_.idle()) return {Status::timed_out};
  const std::uint64_t position = lifeline_.flows().consumed[messages];
  lifeline_.check_if_due();  // It tells when the message that was shown has been withdrawn.
  if (is_troubled()) wind_down();
  if (has_ended_) return {verdict_};
  reader_.allow_system_calls(true);
  Result next = receiver_.peek();
  // A caller that is answered at once makes no progress, and an offer is replaced by whatever follows it.
  if (next.ok() && rdma_ != nullptr && progress()) next = receiver_.peek();
  if (reader_.is_garbled() && wind_down()) return {verdict_};
  if (next.ok()) note_news();
  if (position != lifeline_.flows().consumed[messages]) {
    note_arrival();
  } else if (!next.ok()) {
    end_if_exhausted();
  }
  return has_ended_ ? Result{verdict_} : next;
}

bool ProtocolChannel::cancel(Operation& op) noexcept {
  if (op.kind == Kind::recv) return cancel_receive(op);
  if (op.kind != Kind::send) return initiator_->cancel(op);
  if (sender_.cancel(op)) return true;
  if (op.blocking) abandon(op);
  return false;
}

bool ProtocolChannel::relocate(Operation& op, std::span<const Block> copy) noexcept {
  // The adapter cannot reach the copy, and the processor cannot reach a device's blocks beside it.
  if (op.kind == Kind::send ? sender_.is_with_adapter(op) : op.on_device || initiator_->is_with_adapter(op)) {
    return false;
  }
  op.relocate(copy);
  op.registered = false;
  return true;
}

Pushed ProtocolChannel::push() noexcept {
  if (has_ended_) return Pushed::all;
  const Pushed pushed = sender_.push_by_timer();
  return is_troubled() ? Pushed::all : pushed;
}

// The other drivers take only what fits their few buffers, and have no timer to go on after a short turn.
void ProtocolChannel::use(const TurnPolicy& policy) noexcept {
  if (!driver_->traits().batches) return;
  sender_.use(policy);
  receiver_.use(policy);
}

void ProtocolChannel::prepare_for_real_time() {
  is_real_time_ = true;
  receiver_.prepare_for_real_time();
  sender_.fault_in();
  writer_.fault_in();
  reader_.fault_in();
  for (RecordStream* const stream : streams_) {
    if (stream != nullptr) stream->fault_in();
  }
}

[[gnu::hot]] bool ProtocolChannel::progress() noexcept {
  if (has_ended_) return false;
  guard_reads();
  bool read = driver_->poll();
  read |= reader_.begin_round();
  writer_.begin_round();
  sender_.burst().note_wait();
  if (sender_.burst().is_holding()) read |= sender_.push();
  if (rdma_ != nullptr && reader_.may_have(control)) read |= control_.read();
  if (receiver_.reads()) read |= receive();
  // Most rounds have nothing else to do.
  const bool has_only_messages =
      streams_[0] == nullptr && streams_[1] == nullptr && (!initiator_ || (initiator_->idle() && target_->idle()));
  if (has_only_messages && sender_.idle() && !receiver_.owes_adverts() && !control_.is_credit_due() && !is_troubled())
    return read;
  return finish_round(read);
}

void ProtocolChannel::check_liveness() noexcept {
  if (has_ended_) return;
  lifeline_.check_liveness();
  driver_->check_liveness();
  if (rdma_ == nullptr) watch_backlog();
  if (verdict_ == Status::ok && lifeline_.verdict() == Status::ok) watch_doubt();
  if (is_troubled()) wind_down();
}

bool ProtocolChannel::arm(os::PollSet& set, bool peeking) noexcept {
  if (is_troubled() && progress()) return false;
  if (peeking && peek().status != Status::timed_out) return false;
  if (has_ended_) return true;
  // Somebody may be waiting for a request that is held. Other sends are left to the timer.
  if (sender_.burst().is_holding() && !sender_.idle() && !writer_.needs_room()) return false;
  const bool wants_messages = receiver_.reads() || peeking;
  if ((wants_messages && reader_.want(messages)) || writer_.has_new_credit()) return false;
  // Records are consumed after `progress`, so their credits may be left for the next.
  if (control_.is_credit_due() && !writer_.needs_room() && !is_troubled()) return false;
  if (awaits_control() ? reader_.want(control) : rdma_ != nullptr && !reader_.is_unread(control)) return false;
  if (verdict_ == Status::ok) watch_doubt();
  set.wake_by(give_up_);
  lifeline_.arm(set);
  const auto [initiator, target] = streams_;
  const bool reads = wants_messages || awaits_control() || (initiator != nullptr && initiator->reads()) ||
                     (target != nullptr && target->reads() && !reader_.is_shut_out(requests));
  const bool writes = writer_.needs_room() && lifeline_.verdict() == Status::ok && driver_->fault() == Status::ok;
  return driver_->arm(set, reads && !driver_->has_ended(), writes);
}

bool ProtocolChannel::sleep_in_receive() noexcept {
  const auto is_idle = [](const RecordStream* stream) { return stream == nullptr || stream->is_idle(); };
  if (is_troubled() || receiver_.idle() || !sender_.idle() || !std::ranges::all_of(streams_, is_idle)) return false;
  if (!reader_.sleep_in_read()) return false;
  reader_.allow_system_calls(false);
  receive();
  return true;
}

std::unique_ptr<AccessStream> ProtocolChannel::open_access_stream(AccessStream::End end) {
  sender_.stop_corking();
  sender_.push();
  driver_->expect_answers();
  auto stream = std::make_unique<RecordStream>(end, reader_, writer_, rdma_ == nullptr ? &lifeline_ : nullptr,
                                               streams_.at(static_cast<std::size_t>(end)));
  if (is_real_time_) stream->fault_in();
  return stream;
}

[[gnu::noinline]] bool ProtocolChannel::finish_round(bool read) noexcept {
  send_control();
  bool wrote = initiator_ && verdict_ == Status::ok && initiator_->advance();
  if (!sender_.idle()) wrote |= send();
  for (RecordStream* const stream : streams_) wrote |= stream != nullptr && stream->progress();
  if (awaits_control()) {
    (void)reader_.may_have(control);
    reader_.want(control);
  }
  if (is_troubled()) [[unlikely]] {
    wrote |= wind_down();
    if (verdict_ != Status::ok && read) lifeline_.heard_data();
    if (!read && !receiver_.idle()) wrote |= end_if_exhausted();
  }
  return read || wrote;
}

inline void ProtocolChannel::guard_reads() noexcept {
  if (!driver_->traits().resets || !driver_->traits().copies) return;
  lifeline_.check_if_due(os::rough_now());
  if (lifeline_.verdict() != Status::ok) wind_down();
}

void ProtocolChannel::protect_corked() noexcept {
  reader_.fill();
  if (driver_->has_unread()) sender_.push();
}

bool ProtocolChannel::send() noexcept {
  if (!initiator_) return sender_.advance(0);
  return verdict_ == Status::ok && target_->notify(writer_) && sender_.advance(initiator_->ordered());
}

[[gnu::always_inline]] inline bool ProtocolChannel::receive() noexcept {
  const bool moved = receiver_.advance();
  if (moved) note_arrival();
  return moved;
}

[[gnu::always_inline]] inline void ProtocolChannel::note_arrival() noexcept {
  note_news();
  if (verdict_ != Status::ok) lifeline_.heard_data();
}

bool ProtocolChannel::awaits_control() const noexcept {
  if (!initiator_) return (streams_[0] != nullptr || streams_[1] != nullptr) && sender_.awaited_backlog();
  return sender_.awaits_advert() || writer_.needs_credit() || (!is_offloaded() && initiator_->is_busy());
}

void ProtocolChannel::watch_backlog() noexcept {
  const std::optional<std::uint64_t> left = sender_.awaited_backlog();
  const bool is_stuck = std::exchange(backlog_at_check_, left) == left && left;
  if (is_stuck && writer_.unconsumed(messages) <= socket_buffer) writer_.announce_requests();
}

void ProtocolChannel::send_control() noexcept {
  if (rdma_ != nullptr && verdict_ == Status::ok) {
    target_->notify(writer_);
    if (receiver_.owes_adverts()) receiver_.advertise(writer_);
  }
  if (control_.is_credit_due()) control_.return_credits();
}

}  // namespace hetcomm::detail::protocol

namespace hetcomm::detail {

std::unique_ptr<Channel> make_channel(std::unique_ptr<Driver> driver, os::Stream lifeline, const Options& options) {
  return std::make_unique<protocol::ProtocolChannel>(std::move(driver), std::move(lifeline), options);
}

}  // namespace hetcomm::detail
