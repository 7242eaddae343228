#include "connection/staging_layer.hpp"

#include <sched.h>

#include <algorithm>

#include "channel/window.hpp"

namespace hetcomm::detail {
namespace {

using namespace std::chrono_literals;
using Kind = Operation::Kind;

// Up to this size a transfer is one piece, with nothing to overlap. It holds any packet, frame or datagram.
constexpr std::uint64_t longest_whole = std::uint64_t{64} << 10;
// How many rings' worth a call that has run out of time still moves, if it can without waiting for the peer.
constexpr int most_turns_in_a_hurry = 16;

bool is_access(const Operation& op) noexcept { return op.kind != Kind::send && op.kind != Kind::recv; }

bool is_staged(const Operation& op) noexcept { return op.stage != nullptr; }

/// See `Operation::has_used_a_message`.
Route route_of_failure(bool answered, const Operation& receive) noexcept {
  return answered && receive.has_used_a_message() ? Route::staged : Route::none;
}

template <class Test>
bool any_in(const OperationQueue& queue, Test test) noexcept {
  for (const Operation* op = queue.first(); op != nullptr; op = op->next) {
    if (test(*op)) return true;
  }
  return false;
}

PeerMapping* mapping_for(const AccessOperation& op) noexcept {
  return op.window->mapping ? op.window->mapping.get() : op.window->device_mapping.get();
}

/// The bytes of the peer's buffer that the device of `op` can copy straight to or from; or none.
/// Null if the buffer has been withdrawn.
std::optional<Block> exchange_target(const AccessOperation& op) noexcept {
  PeerMapping* const mapping = mapping_for(op);
  if (mapping == nullptr) return Block();
  if (!mapping->enter(needed_for(op.kind))) return std::nullopt;
  const Block whole = mapping->lend_to(op.stage->device());
  mapping->leave();
  const Device* const target = device_of(whole);
  const bool is_reached = is_inside(op.at, op.size, whole.size()) && (target == nullptr || op.stage->reaches(*target));
  return is_reached ? Internals::part(whole, op.at, op.size) : Block();
}

void exchange_with(const Block& target, Stage& stage) noexcept {
  stage.begin_listing();
  stage.list(target, nullptr);  // The window outlives the operation.
  BlockCopy& copy = stage.begin_exchange();
  copy.allow(target.size());
  copy.advance();
  // The buffer may be withdrawn before this side's next call, so no copy may be left for then.
  if (!copy.all_started()) copy.finish();
  stage.bypass();
}

}  // namespace

void throw_staging_forbidden() {
  throw Error(Status::unsupported,
              "this endpoint would have to stage that device memory through the host; take 'unstaged' out of "
              "Options::require, or change the memory, its size or the address");
}

StagingLayer::StagingLayer(Channel& channel, AccessLayer& access, const Capabilities& capabilities,
                           bool forbidden) noexcept
    : channel_(channel),
      access_(access),
      staging_{{}, PinnedPool(channel.traits().maps_memory), longest_whole, forbidden} {
  // An unreliable send never waits, so all of it has to be at hand.
  if (capabilities.delivery == Delivery::unreliable) {
    staging_.longest_whole = std::max(longest_whole, capabilities.max_message);
  }
}

void StagingLayer::prepare(Operation& op) {
  if (op.on_device && is_access(op) && channel_.reaches(static_cast<AccessOperation&>(op))) {
    op.stage = nullptr;
    return;
  }
  if (!is_staged(op)) return channel_.prepare(op);
  Stage& stage = *op.stage;
  stage.bind(op, staging_);
  channel_.prepare(*stage.inner_);
  // Then it depends on the peer, and the rings are set aside only if they turn out to be needed.
  if (may_go_unstaged(op) || channel_.status() != Status::ok) return;
  if (staging_.forbidden) throw_staging_forbidden();
  if (stage.streams()) channel_.prepare(*stage.rings().region);
}

bool StagingLayer::may_go_unstaged(Operation& op) noexcept {
  if (!is_access(op)) return channel_.may_bypass(*op.stage->inner_);
  const std::optional<Block> target = exchange_target(static_cast<AccessOperation&>(op));
  return !target || target->size() != 0;
}

bool StagingLayer::begin(Operation& op) noexcept try {
  if (op.blocking) op.stage->bind(op, staging_);
  op.stage->begin();
  if (!staging_.forbidden || op.size == 0 || channel_.status() != Status::ok || may_go_unstaged(op)) return true;
  op.finish(Status::unsupported);
  return false;
} catch (const std::exception&) {
  op.finish(Status::failed);
  return false;
}

void StagingLayer::start_send(Operation& op) noexcept {
  if (op.on_device && op.blocking) op.stage = &blocking_[op.queue()];
  if (!is_staged(op) && held_.empty()) return access_.start_send(op);
  if (is_staged(op) && !begin(op)) return;
  held_.push(op);
  release_held();
  // Behind others, a short send is copied meanwhile.
  if (is_staged(op) && !op.stage->handed_any_ && !op.stage->streams() && !staging_.forbidden) (void)op.stage->ready(0);
  advance_stages();
}

void StagingLayer::start_recv(Operation& op) noexcept {
  if (op.on_device && op.blocking) op.stage = &blocking_[op.queue()];
  if (!is_staged(op)) return channel_.start_recv(op);
  if (!begin(op)) return;
  active_.push(op);
  op.stage->handed_any_ = true;
  channel_.start_recv(*op.stage->inner_);
  if (op.stage->inner_->done()) advance_stages();
}

void StagingLayer::start_access(AccessOperation& op) noexcept {
  if (op.on_device && op.blocking && !channel_.reaches(op)) op.stage = &blocking_[op.queue()];
  if (!is_staged(op) && (op.kind != Kind::atomic || held_.empty())) return access_.start_access(op);
  if (is_staged(op)) {
    if (!begin(op)) return;
    if (const std::optional<Block> target = exchange_target(op); target && target->size() != 0) {
      exchange_with(*target, *op.stage);
    } else if (staging_.forbidden && op.size != 0) {
      // The buffer has been withdrawn, or the connection has ended.
      return op.finish(channel_.status() != Status::ok ? channel_.status() : Status::invalid_argument);
    } else if (op.kind == Kind::write && !op.stage->streams()) {
      (void)op.stage->ready(0);
    }
  }
  (op.kind == Kind::read ? active_ : held_).push(op);
  advance_stages();
}

bool StagingLayer::advance_all() noexcept {
  const std::uint64_t finished = staging_.copiers.finished();
  staging_.copiers.reap();
  bool moved = access_.progress();
  moved |= advance_stages();
  moved |= staging_.copiers.finished() != finished;
  // Many runtimes copy, or learn that a copy has ended, on a thread of their own, which may be waiting for this CPU.
  if (!moved && staging_.copiers.busy()) ::sched_yield();
  return moved;
}

bool StagingLayer::advance_stages() noexcept {
  bool moved = release_held();
  moved |= channel_.follow_stages();
  copy_sends_ahead();
  bool receives_have_ended = true;
  for (Operation *op = active_.first(), *next = nullptr; op != nullptr; op = next) {
    next = op->next;
    const std::uint64_t handed = op->stage->handed_;
    const bool ended = has_ended(*op) && (op->kind != Kind::recv || receives_have_ended);
    moved |= ended || op->stage->handed_ != handed;
    if (ended) {
      active_.remove(*op);
      conclude(*op);
    } else if (op->kind == Kind::recv) {
      receives_have_ended = false;
    }
  }
  return moved;
}

void StagingLayer::copy_sends_ahead() noexcept {
  for (Operation* op = active_.first(); op != nullptr; op = op->next) {
    Stage& stage = *op->stage;
    if (op->kind != Kind::send || stage.inner_->done()) continue;
    if (stage.wanted_ && stage.window_.size() == 0 && stage.open_window()) stage.refill(0);
    stage.copy_.advance();
    // A later send must not take the ring that this one may yet need, nor keep it waiting for the device.
    if ((stage.streams() && stage.window_.size() == 0) || !stage.copy_.all_started()) return;
  }
}

bool StagingLayer::release_held() noexcept {
  bool moved = false;
  for (; !held_.empty(); moved = true) {
    Operation& op = held_.front();
    if (!is_staged(op)) {
      held_.pop();
      op.kind == Kind::send ? access_.start_send(op) : access_.start_access(static_cast<AccessOperation&>(op));
      continue;
    }
    const std::uint64_t handed = op.stage->handed_;
    if (!hand_over(op)) return moved || op.stage->handed_ != handed;
    active_.push(held_.pop());
  }
  return moved;
}

bool StagingLayer::hand_over(Operation& op) noexcept {
  Stage& stage = *op.stage;
  stage.copy_.advance();
  return op.kind == Kind::send ? hand_over_send(stage) : hand_over_write(stage);
}

bool StagingLayer::hand_over_send(Stage& stage) noexcept {
  if (stage.copy_.failed()) return true;
  AccessOperation& send = *stage.inner_;
  send.stage = &stage;
  if (!channel_.may_bypass(send)) {
    if (stage.streams()) {
      stage.want();
    } else if (stage.ready(0).size() == send.size) {
      send.stage = nullptr;
    } else {
      return stage.copy_.failed() || stage.refused_;
    }
  }
  stage.handed_any_ = true;
  stage.handed_ = send.size;
  access_.start_send(send);
  return true;
}

bool StagingLayer::hand_over_write(Stage& stage) noexcept {
  if (stage.bypassed_) return stage.copy_.settled();
  const Operation& op = *stage.outer_;
  for (;;) {
    if (stage.handed_any_ && stage.handed_ == op.size) return true;
    if (stage.handed_any_ && !stage.inner_->done()) return false;
    if (stage.copy_.failed() || (stage.handed_any_ && stage.inner_->status != Status::ok)) return true;
    if (!stage.open_window()) return stage.copy_.failed();
    if (stage.ready(stage.handed_).size() < stage.next_part()) return stage.copy_.failed();
    hand_over_part(stage);
  }
}

void StagingLayer::hand_over_part(Stage& stage) noexcept {
  const std::uint64_t size = stage.next_part();
  stage.aim_at_part(stage.handed_, size);
  stage.handed_ += size;
  stage.handed_any_ = true;
  access_.start_access(*stage.inner_);
}

bool StagingLayer::has_ended(Operation& op) noexcept {
  Stage& stage = *op.stage;
  if (op.kind == Kind::send) return send_has_ended(stage);
  if (op.kind == Kind::recv) return receive_has_ended(stage);
  if (op.kind == Kind::read) return read_has_ended(stage);
  return !stage.handed_any_ || stage.inner_->done();
}

bool StagingLayer::send_has_ended(Stage& stage) noexcept {
  if (!stage.handed_any_ || stage.inner_->done()) return true;
  // The transport cannot have sent the part that failed, so the peer never sees the message.
  return (stage.copy_.failed() || stage.refused_) && access_.cancel(*stage.inner_);
}

bool StagingLayer::receive_has_ended(Stage& stage) noexcept {
  Operation& receive = *stage.inner_;
  if (stage.refused_ && !receive.done()) {
    if (access_.cancel(receive)) {
      receive.finish(Status::unsupported);
    } else if (!receive.done()) {
      // A later receive has been given its message already, so this one cannot be passed on to it.
      stage.drops_ = true;
      stage.refused_ = false;
      channel_.follow_stages();
    }
  }
  if (!receive.done()) return false;
  if (stage.bypassed_ && !stage.drops_) return true;
  // A byte stream counts what has come even when it ends badly.
  if (!std::exchange(stage.delivering_, true)) stage.deliver(receive.bytes);
  stage.copy_.advance();
  return stage.copy_.settled();
}

bool StagingLayer::read_has_ended(Stage& stage) noexcept {
  const Operation& op = *stage.outer_;
  while (!stage.bypassed_) {
    if (stage.handed_any_) {
      if (!stage.inner_->done()) {
        stage.copy_.advance();
        return false;
      }
      if (stage.inner_->status != Status::ok) return true;
      stage.copy_.allow(stage.handed_);
      if (stage.handed_ == op.size || stage.copy_.failed()) break;
      stage.copy_.advance();
    }
    if (!stage.open_window()) return stage.copy_.failed();
    if (stage.handed_ + stage.next_part() - stage.copy_.copied() > stage.window_.size()) return false;
    hand_over_part(stage);
  }
  stage.copy_.advance();
  return stage.copy_.settled();
}

void StagingLayer::conclude(Operation& op, Status otherwise) noexcept {
  Stage& stage = *op.stage;
  const Operation& last = *stage.inner_;
  const bool answered = stage.handed_any_ && last.done();
  stage.copy_.stop();
  stage.close_window();
  stage.let_go_of_peer();
  const bool failed = stage.copy_.failed();

  if (!is_access(op)) {
    // A send that has gone did so without the copy that failed.
    op.number = last.number;
    if (failed && op.kind == Kind::recv) return op.finish(Status::failed, 0, route_of_failure(answered, last));
    if (stage.refused_ && (!answered || last.bytes == 0)) return op.finish(Status::unsupported);
    if (!answered) return op.finish(failed ? Status::failed : otherwise, last.bytes);
    op.note = last.note;
    return op.finish(last.status, last.bytes,
                     stage.bypassed_ || last.route == Route::none ? last.route : Route::staged);
  }
  if (failed) return op.finish(Status::failed);
  if (answered && last.status != Status::ok) return op.finish(last.status);
  const bool whole = stage.copy_.copied() == op.size && (stage.bypassed_ || (answered && stage.handed_ == op.size));
  whole ? op.finish(Status::ok, op.size, stage.bypassed_ ? Route::mapped : Route::staged) : op.finish(otherwise);
}

void StagingLayer::hurry(Operation& op) noexcept {
  BlockCopy& copy = op.stage->copy_;
  // One turn for the copies that the transport is waiting for, and one for those of what it then brings.
  for (int turn = 0; !op.done() && turn < (copy.settled() ? 2 : most_turns_in_a_hurry); ++turn) {
    copy.finish();
    advance_all();
  }
}

bool StagingLayer::cancel(Operation& op) noexcept {
  if (!is_staged(op)) return held_.remove(op) || access_.cancel(op);
  Stage& stage = *op.stage;
  // A timeout bounds waiting, not work. Otherwise a call with a short one would never get past its own copies.
  if (op.blocking) hurry(op);
  if (op.done()) return false;

  const bool is_untouched = !stage.handed_any_ && !(is_access(op) && stage.bypassed_);
  if (is_untouched || (!is_access(op) && !stage.inner_->done() && access_.cancel(*stage.inner_))) {
    // A byte stream gives back a receive with the count of what has come, and those bytes are the caller's.
    op.bytes = stage.inner_->bytes;
    op.number = stage.inner_->number;
    const bool keeps = op.kind == Kind::recv && op.bytes != 0;
    if (keeps) {
      stage.deliver(op.bytes);
      stage.copy_.finish();
    }
    const bool failed = keeps && stage.copy_.failed();
    stage.rewind();
    if (!held_.remove(op)) active_.remove(op);
    if (!failed) return true;
    op.finish(Status::failed, 0, Route::staged);
  } else if (op.blocking && !is_access(op) && stage.inner_->done()) {
    while (!has_ended(op)) stage.copy_.finish();
    active_.remove(op);
    conclude(op);
  }
  return false;
}

void StagingLayer::abandon(Operation& op) noexcept {
  if (!is_staged(op)) return access_.abandon(op);
  Stage& stage = *op.stage;
  Operation& last = *stage.inner_;
  if (stage.handed_any_ && !last.done() && !(is_access(op) && access_.cancel(last)) && !last.done()) {
    access_.abandon(last);
  }
  stage.rewind();
  if (!held_.remove(op)) active_.remove(op);
}

bool StagingLayer::relocate(Operation& op, std::span<const Block> copy) noexcept {
  if (!is_staged(op) && !held_.contains(op)) return access_.relocate(op, copy);
  // Only host blocks move, and a device reads those only while it writes straight to the peer.
  if (is_staged(op) && is_access(op) && op.stage->bypassed_ && !op.stage->copy_.settled()) return false;
  op.relocate(copy);
  return true;
}

Block StagingLayer::claim(Block own) noexcept {
  const bool sends_wait = any_in(held_, [](const Operation& op) { return op.kind == Kind::send; });
  return sends_wait ? own : access_.claim(own);
}

bool StagingLayer::arm(os::PollSet& set, bool peeking) noexcept {
  if (idle()) return access_.arm(set, peeking);
  const std::uint64_t finished = staging_.copiers.finished();
  if (!access_.arm(set, peeking) || advance_stages() || staging_.copiers.finished() != finished) return false;
  if (!staging_.copiers.busy()) return true;
  // No descriptor tells that a copy has ended. Looking again after a share of the time so far wastes only that share.
  const os::Time now = os::Clock::now();
  if (std::exchange(finished_when_armed_, finished) != finished) copying_since_ = now;
  set.wake_by(now + std::clamp<os::Clock::duration>((now - copying_since_) / 8, 10us, 1ms));
  return true;
}

bool StagingLayer::flushed() noexcept {
  return !any_in(held_, is_access) && !any_in(active_, is_access) && access_.flushed();
}

bool StagingLayer::drained() noexcept {
  return held_.empty() && !any_in(active_, [](const Operation& op) { return op.kind != Kind::recv; }) &&
         access_.drained();
}

void StagingLayer::end(Status status) noexcept {
  access_.end(status);
  while (!active_.empty()) {
    Operation& op = active_.pop();
    // A message that has come whole is delivered (R8).
    while (op.kind == Kind::recv && op.stage->inner_->done() && !has_ended(op)) op.stage->copy_.finish();
    conclude(op, status);
  }
  while (!held_.empty()) {
    Operation& op = held_.pop();
    is_staged(op) ? conclude(op, status) : op.finish(status);
  }
}

}  // namespace hetcomm::detail
