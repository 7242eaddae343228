#include "transport/ofi/ofi_channel.hpp"

#include <sched.h>

#include <utility>

namespace hetcomm::detail::ofi {
namespace {

using namespace std::chrono_literals;
using Kind = Operation::Kind;

constexpr auto tending_interval = 1ms;
// A target stays awake for two of these after a nudge, so a run of accesses meets no wake-up.
constexpr auto nudge_interval = 100us;
// A provider mostly fails because the peer has closed or died. The lifeline has this long to say which.
constexpr auto failure_patience = 250ms;
// Packets travel apart from the lifeline, so after its verdict they are awaited until there has been this much quiet.
constexpr auto quiet_after_end = 20ms;
// One poll may take only one step, such as reading a header, and report nothing.
constexpr int polls_to_drain = 16;

}  // namespace

OfiChannel::OfiChannel(std::unique_ptr<Port> port, const Terms& mine, const Terms& theirs, Lifeline lifeline,
                       bool has_atomics)
    : port_(std::move(port)),
      lifeline_(std::move(lifeline)),
      link_(*port_, lifeline_, mine, theirs),
      registrations_(*port_, link_),
      sender_(*port_, link_, registrations_, theirs.tag, lifeline_.tally()),
      receiver_(*port_, link_, registrations_, mine.tag, lifeline_.tally()),
      accessor_(*port_, has_atomics),
      exposures_(*port_) {
  link_.restock();
}

OfiChannel::~OfiChannel() { end(Status::cancelled); }

void OfiChannel::establish(os::Time deadline) {
  if (link_.reliable()) ping();
  os::PollSet set(1);
  while (is_pinging() || pongs_owed_ != 0) {
    if (progress()) continue;
    check_liveness();
    if (verdict_ != Status::ok || os::Clock::now() >= deadline) {
      throw Error(Status::disconnected, "the listener answered, but " + port_->provider().name() +
                                            " did not reach it; that needs ports or a fabric of its own");
    }
    set.reset(std::min(deadline, os::deadline_after(200us)));
    if (arm(set)) set.sleep();
  }
}

void OfiChannel::prepare(Operation& op) {
  if (!ended_ && (op.kind == Kind::send || op.kind == Kind::recv)) registrations_.prepare(op);
}

void OfiChannel::start_send(Operation& op) noexcept {
  if (verdict_ != Status::ok) return op.finish(verdict_);
  if (const Status end = lifeline_.verdict_on_sends(); end != Status::ok) return op.finish(end);
  if (owes_signals_ || accessor_.settled() < accessor_.last_write() || !sender_.try_at_once(op)) {
    sender_.queue(op, accessor_.last_write());
    advance_outgoing();
  }
  // Now that the message is on its way, there is time for the rest.
  was_active_ = true;
  link_.restock();
  check_if_due(os::Clock::now());
}

void OfiChannel::start_recv(Operation& op) noexcept { ended_ ? op.finish(verdict_) : receiver_.start(op); }

void OfiChannel::start_access(AccessOperation& op) noexcept {
  const os::Time now = os::Clock::now();
  check_if_due(now);
  const bool after_pause = now >= next_nudge_;
  if (after_pause) progress();  // A notice of withdrawal may be waiting.
  if (verdict_ != Status::ok) return op.finish(verdict_);
  accessor_.start(op);
  was_active_ = true;
  if (after_pause && link_.signal(PacketKind::nudge)) next_nudge_ = now + nudge_interval;
}

bool OfiChannel::cancel(Operation& op) noexcept {
  if (op.kind == Kind::send) return sender_.cancel(op);
  if (op.kind != Kind::recv) return accessor_.cancel(op);
  const bool given_back = receiver_.cancel(op);
  if (receiver_.is_out_of_memory()) fail();
  return given_back;
}

bool OfiChannel::progress() noexcept {
  if (verdict_ != Status::ok || lifeline_.verdict() != Status::ok) [[unlikely]] {
    if (verdict_ == Status::ok) decide(lifeline_.verdict());
    return wind_down();
  }
  bool moved = take_arrivals();
  moved |= receiver_.advance();
  if (owes_signals_ || !sender_.idle() || !accessor_.idle()) moved |= advance_outgoing();
  if (moved) {
    was_active_ = true;
  } else {
    link_.restock();
  }
  if (link_.garbled()) [[unlikely]] {
    return fail();
  }
  return moved;
}

bool OfiChannel::take_arrivals() noexcept {
  if (!port_->poll()) return false;
  link_.sort([this](const Packet& packet) { act_on(packet); });
  return true;
}

void OfiChannel::act_on(const Packet& packet) noexcept {
  switch (packet.header.kind) {
    case PacketKind::credit:
      return;
    case PacketKind::take:
    case PacketKind::refuse:
      if (verdict_ == Status::ok && lifeline_.verdict_on_sends() == Status::ok) sender_.hear(packet);
      return;
    case PacketKind::ping:
      port_->was_reached();
      // The listener speaks second, or a provider with connections would make two and have to drop one.
      if (pings_sent_ == 0) owes_ping_ = true;
      ++pongs_owed_;
      owes_signals_ = true;
      return;
    case PacketKind::pong:
      ++pongs_heard_;
      if (!is_pinging()) exposures_.release_withdrawn();
      return;
    case PacketKind::nudge:
      was_nudged_ = true;
      return;
    case PacketKind::revoke:
      if (!accessor_.revoke(packet)) link_.mark_garbled();
      return;
    default:
      link_.mark_garbled();
  }
}

bool OfiChannel::advance_outgoing() noexcept {
  if (verdict_ != Status::ok || lifeline_.verdict() != Status::ok) return false;
  if (owes_signals_) send_signals();
  const bool accessed = !accessor_.idle() && accessor_.advance();
  if (lifeline_.verdict_on_sends() == Status::closed) [[unlikely]] {
    return finish_sends() || accessed;
  }
  return (!exposures_.owes_notice() && sender_.advance(accessor_.settled())) || accessed;
}

void OfiChannel::send_signals() noexcept {
  if (!exposures_.notify(link_)) return;
  if (owes_ping_ && link_.signal(PacketKind::ping)) {
    owes_ping_ = false;
    ++pings_sent_;
  }
  // The ping goes first: whoever has the pong takes it that this side has been heard.
  while (!owes_ping_ && pongs_owed_ != 0 && link_.signal(PacketKind::pong)) --pongs_owed_;
  owes_signals_ = owes_ping_ || pongs_owed_ != 0;
}

void OfiChannel::ping() noexcept {
  owes_ping_ = owes_signals_ = true;
  send_signals();
}

// A side that never has to wait would otherwise learn of nothing, and a provider that fails in sending drops whatever
// it has not read yet.
void OfiChannel::check_if_due(os::Time now) noexcept {
  if (now < next_tending_) return;
  check_liveness();
  progress();
}

void OfiChannel::check_liveness() noexcept {
  const os::Time now = os::Clock::now();
  next_tending_ = now + tending_interval;
  lifeline_.check_liveness();
  if (verdict_ != Status::ok) return;
  if (lifeline_.verdict() != Status::ok) return decide(lifeline_.verdict());
  if (!port_->broken() && !accessor_.is_in_doubt()) {
    give_up_ = os::never;
  } else if (give_up_ == os::never) {
    give_up_ = now + failure_patience;
  } else if (now >= give_up_) {
    lifeline_.hang_up();
    decide(Status::disconnected);
  }
}

void OfiChannel::decide(Status verdict) noexcept {
  if (verdict_ == Status::ok) verdict_ = verdict;
  link_.mute();
  give_up_ = os::never;
}

bool OfiChannel::take_last_arrivals() noexcept {
  bool moved = false;
  for (int quiet = 0; quiet < polls_to_drain; ++quiet) {
    link_.restock();
    if (!take_arrivals()) continue;
    moved = true;
    quiet = 0;
  }
  return moved;
}

/// For when the peer receives no more.
bool OfiChannel::finish_sends() noexcept {
  const bool moved = sender_.see_off_those_gone();
  const Status status = verdict_ != Status::ok ? verdict_ : Status::closed;
  return sender_.finish_all(status, link_.reliable() ? lifeline_.report().peer_received.value_or(0) : 0) || moved;
}

bool OfiChannel::fail() noexcept {
  lifeline_.hang_up();
  end(Status::failed);
  return true;
}

/// Sends and accesses fail at once, and receives when no message is left (R8).
bool OfiChannel::wind_down() noexcept {
  if (ended_) return false;
  bool moved = take_last_arrivals();
  moved |= receiver_.advance();
  if (link_.garbled()) return fail();
  if (moved) lifeline_.heard_data();
  moved |= accessor_.retire_completed();
  moved |= finish_sends();
  moved |= accessor_.finish_all(verdict_);

  const os::Time now = os::Clock::now();
  if (moved || give_up_ == os::never) give_up_ = now + quiet_after_end;
  if (moved || receiver_.idle()) return moved;
  // The kernel of a peer that has closed may need long for what it was given.
  const bool more_may_come = verdict_ == Status::closed && port_->provider().is_tcp() && !lifeline_.is_silent();
  if (!lifeline_.has_received_all() && (now < give_up_ || more_may_come)) return false;
  lifeline_.count_lost();
  end(verdict_);
  return true;
}

bool OfiChannel::arm(os::PollSet& set) noexcept {
  if (ended_) return true;
  if (verdict_ != Status::ok) {
    // The provider's descriptor may stay ready for good, now that its peer has gone.
    if (!receiver_.idle()) set.wake_by(os::deadline_after(tending_interval));
    return sender_.idle() && accessor_.idle();
  }
  // Sending a packet may have brought news from the lifeline, which would then wake nobody.
  if (lifeline_.verdict() != Status::ok || (lifeline_.verdict_on_sends() != Status::ok && !sender_.idle()))
    return false;
  const os::Time now = os::Clock::now();
  if (std::exchange(was_active_, false)) active_at_ = now;
  if (std::exchange(was_nudged_, false)) awake_until_ = now + 2 * nudge_interval;
  if (now < awake_until_) {
    ::sched_yield();
    return false;
  }
  lifeline_.arm(set);
  link_.restock();
  // With every buffer holding a datagram, the next one would keep the descriptor ready.
  return (!link_.can_receive() && link_.holds() && sender_.idle()) || port_->arm(set, now - active_at_);
}

Report OfiChannel::report() noexcept {
  if (!link_.reliable() && !ended_) {
    while (!link_.holds() && progress()) {
    }
    if (!link_.holds()) lifeline_.count_lost();
  }
  Report report = lifeline_.report();
  report.writes_lost = accessor_.has_lost_writes();
  if (receiver_.is_out_of_memory()) report.reason = no_memory_to_keep_message;
  return report;
}

void OfiChannel::stop_receiving() noexcept {
  if (receiver_.idle()) lifeline_.stop_receiving();
}

bool OfiChannel::drained() noexcept {
  if (!sender_.idle() || !accessor_.idle()) return false;
  if (verdict_ != Status::ok || lifeline_.verdict_on_sends() != Status::ok) return true;
  if (!link_.has_left(link_.posted())) return false;
  if (!link_.needs_confirmation()) return true;
  // There a completion is the acknowledgement, by the peer's adapter, of all that went before. Others need the peer.
  if (port_->provider().is_verbs_rxm()) return link_.confirm();
  if (!std::exchange(confirming_, true)) ping();
  return !is_pinging();
}

void OfiChannel::say_goodbye() noexcept {
  lifeline_.say_goodbye();
  if (ended_) return;
  // Closing a socket that has unread bytes throws away what it has not delivered.
  link_.mute();
  if (port_->provider().is_tcp()) take_last_arrivals();
}

void OfiChannel::end(Status status) noexcept {
  if (!std::exchange(ended_, true)) {
    if (port_->provider().is_tcp() && (receiver_.is_direct() || !accessor_.idle())) port_->cut_connection();
    port_->shut();
  }
  verdict_ = status;
  link_.mute();
  sender_.finish_all(status);
  receiver_.finish_all(status);
  accessor_.finish_all(status);
}

bool OfiChannel::expose(Region& region, Grant& grant) {
  if (ended_) throw Error(verdict_, "the connection has ended");
  // A provider checks an access only as it begins, so it gets only memory that can be kept past a withdrawal.
  if (region.device() || !region.is_owned()) return false;
  exposures_.expose(region, grant);
  return true;
}

void OfiChannel::withdraw(const Grant& grant) noexcept {
  exposures_.withdraw(grant);
  ping();
}

std::unique_ptr<PeerMapping> OfiChannel::attach(const Grant& grant) {
  if (!ended_) accessor_.attach(grant);
  return nullptr;
}

std::unique_ptr<PeerMapping> OfiChannel::attach_for_devices(const Grant& grant) {
  AccessStreams::refuse_damaged(grant);
  return nullptr;
}

}  // namespace hetcomm::detail::ofi
