#include "connection/access_layer.hpp"

#include "channel/window.hpp"

namespace hetcomm::detail {
namespace {

using Kind = Operation::Kind;

// The stream also ends when the peer does, which the transport has this long to report.
constexpr std::chrono::milliseconds verdict_patience{250};

/// A message, or an access that the transport carries out, and keeps in order, itself.
bool is_for_channel(const Operation& op) noexcept {
  if (op.kind == Kind::send || op.kind == Kind::recv) return true;
  const Window& window = *static_cast<const AccessOperation&>(op).window;
  return window.grant.server == Grant::Server::transport && !window.mapping;
}

}  // namespace

void AccessLayer::open_target() {
  if (target_) return;
  target_ = std::make_unique<AccessTarget>(channel_.open_access_stream(AccessStream::End::target), exposures_);
}

void AccessLayer::open_initiator() {
  if (initiator_) return;
  std::unique_ptr<AccessStream> stream = channel_.open_access_stream(AccessStream::End::initiator);
  may_hold_writes_back_ = stream->holds_back();
  initiator_ = std::make_unique<Initiator>(std::move(stream));
}

void AccessLayer::note_withdrawal() noexcept {
  if (target_) target_->stream().note_withdrawal();
}

void AccessLayer::start_send(Operation& op) noexcept {
  if (initiator_) initiator_->note_news();
  if (held_.empty() && !writes_pending()) return channel_.start_send(op);
  held_.push(op);
  release_held();
}

void AccessLayer::start_access(AccessOperation& op) noexcept {
  const bool must_wait = op.kind == Kind::atomic && (!held_.empty() || writes_pending());
  if (!must_wait && op.window->mapping) return access_mapped(op, channel_);
  if (!must_wait && is_for_channel(op)) return channel_.start_access(op);
  op.chunks_requested = 0;
  held_.push(op);
  release_held();
}

bool AccessLayer::cancel(Operation& op) noexcept {
  if (is_for_channel(op)) return held_.remove(op) || channel_.cancel(op);
  return static_cast<AccessOperation&>(op).chunks_requested == 0 && held_.remove(op);
}

void AccessLayer::abandon(Operation& op) noexcept {
  if (is_for_channel(op)) return channel_.abandon(op);
  held_.remove(op);
  initiator_->forget(op);
}

bool AccessLayer::relocate(Operation& op, std::span<const Block> copy) noexcept {
  if (is_for_channel(op) && !held_.contains(op)) return channel_.relocate(op, copy);
  op.relocate(copy);
  return true;
}

Block AccessLayer::claim(Block own) noexcept {
  for (const Operation* op = held_.first(); op != nullptr; op = op->next) {
    if (op->kind == Kind::send) return own;  // The peer's next receive is for that one.
  }
  return channel_.claim(own);
}

bool AccessLayer::progress() noexcept {
  const bool moved = channel_.progress();
  const bool served = target_ && serve();
  return (idle() ? moved : initiate(moved)) || served;
}

bool AccessLayer::serve() noexcept {
  const bool served = target_->progress();
  times_served_ += served ? 1 : 0;
  if (target_->stream().state() != AccessStream::State::garbled) return served;
  target_->stream().stop(AccessStream::State::ended);
  fail();
  return true;
}

bool AccessLayer::initiate(bool channel_moved) noexcept {
  bool moved = channel_moved;
  if (initiator_) {
    moved |= initiator_->read_responses();
    if (initiator_->got_garbage()) {
      fail();
      return true;
    }
    if (initiator_->has_ended()) await_verdict();
    if (const Status status = channel_.status(); status != Status::ok && !moved) {
      initiator_->end(status);
      held_.finish_all(status);
      return true;
    }
  }
  moved |= release_held();
  // Whoever waits may be waiting for the posted writes. One that is being posted is left to go on.
  return moved || (initiator_ && held_.empty() && initiator_->confirm());
}

bool AccessLayer::push_writes() noexcept {
  if (!writes_pending()) return false;
  progress();
  if (held_.empty()) initiator_->confirm();
  return writes_pending();
}

void AccessLayer::fail() noexcept {
  channel_.hang_up();
  end(Status::failed);
}

// Posted writes are not confirmed here: the layer may be armed after every one of them, on another thread's behalf.
bool AccessLayer::arm(os::PollSet& set, bool peeking) noexcept {
  const bool target_rests = !target_ || target_->arm(set);
  const bool initiator_rests = !initiator_ || initiator_->arm(set);
  const bool channel_rests = channel_.arm(set, peeking);
  if (!idle() && initiator_ && initiator_->has_ended()) set.wake_by(await_verdict());
  return target_rests && initiator_rests && channel_rests && (idle() || channel_.status() == Status::ok);
}

void AccessLayer::disarm() noexcept {
  if (target_) target_->stream().disarm();
  if (initiator_) initiator_->disarm();
  channel_.disarm();
}

Report AccessLayer::report() noexcept {
  Report report = channel_.report();
  report.writes_lost = report.writes_lost || (initiator_ && initiator_->has_lost_writes());
  if (was_cut_) report.reason = "the connection for one-sided access was cut; connect again";
  return report;
}

bool AccessLayer::flushed() noexcept {
  if (initiator_) initiator_->note_flush();
  if (initiator_ && held_.empty()) initiator_->confirm();
  return idle() && channel_.flushed();
}

void AccessLayer::end(Status status) noexcept {
  if (target_) target_->stream().stop(AccessStream::State::ended);
  if (initiator_) initiator_->end(status);
  held_.finish_all(status);
  channel_.end(status);
}

os::Time AccessLayer::await_verdict() noexcept {
  if (give_up_ == os::never) give_up_ = os::deadline_after(verdict_patience);
  if (channel_.status() == Status::ok && os::Clock::now() >= give_up_) {
    channel_.check_liveness();
    was_cut_ = channel_.status() == Status::ok;
    if (was_cut_) channel_.hang_up();
    channel_.check_liveness();
    if (channel_.status() == Status::ok) channel_.end(Status::disconnected);
  }
  return give_up_;
}

bool AccessLayer::release_held() noexcept {
  bool moved = false;
  for (; !held_.empty(); moved = true) {
    Operation& op = held_.front();
    auto* const access = op.kind == Kind::send ? nullptr : static_cast<AccessOperation*>(&op);
    if (access != nullptr && !access->window->mapping && !is_for_channel(op)) {
      const std::uint64_t chunks = access->chunks_requested;
      if (!request_first(*access)) return moved || access->chunks_requested != chunks;
      continue;
    }
    if (writes_pending()) return initiator_->confirm() || moved;
    held_.pop();
    if (access == nullptr) {
      channel_.start_send(op);
    } else {
      access->window->mapping ? access_mapped(*access, channel_) : channel_.start_access(*access);
    }
  }
  return moved;
}

bool AccessLayer::request_first(AccessOperation& op) noexcept {
  if (op.kind == Kind::atomic && !channel_.flushed()) return false;  // The transport's own writes come first.
  if (const Status status = checked_status(); status != Status::ok && op.chunks_requested == 0) {
    held_.pop().finish(status);
    return true;
  }
  const Initiator::Outcome outcome = initiator_->request(op);
  if (outcome == Initiator::Outcome::no_room) return false;
  held_.pop();
  if (outcome == Initiator::Outcome::posted) op.finish(Status::ok, op.size, Route::buffered);
  return true;
}

}  // namespace hetcomm::detail
