#include "core/staging/staging_channel.hpp"

#include <sched.h>

#include <algorithm>

#include "core/access/window.hpp"

namespace hetcomm::detail {
namespace {

using namespace std::chrono_literals;
using Kind = Operation::Kind;

// Each part of a read or write may cost a round trip, so parts are longer than a device's pieces.
constexpr std::uint64_t shortest_part = std::uint64_t{1} << 20;
constexpr std::uint64_t most_parts = 8;

std::uint64_t part_size(const Operation& op) noexcept { return std::max(shortest_part, op.size / most_parts); }

bool is_access(const Operation& op) noexcept { return op.kind != Kind::send && op.kind != Kind::recv; }

bool is_staged(const Operation& op) noexcept { return op.stage != nullptr; }

template <class Test>
bool any_in(const OperationQueue& queue, Test test) noexcept {
  for (const Operation* op = queue.first(); op != nullptr; op = op->next) {
    if (test(*op)) return true;
  }
  return false;
}

}  // namespace

StagingChannel::StagingChannel(std::unique_ptr<Channel> inner) noexcept
    : ForwardingChannel(std::move(inner)), pool_(maps_memory()) {}

void StagingChannel::prepare(Operation& op) {
  if (op.on_device && is_access(op) && inner().reaches(static_cast<AccessOperation&>(op))) {
    op.stage = nullptr;
    return;
  }
  if (!is_staged(op)) return inner().prepare(op);
  op.stage->bind(op, copiers_, pool_);
  inner().prepare(*op.stage->inner_);
}

bool StagingChannel::begin(Operation& op) noexcept try {
  if (op.blocking) blocking_.bind(op, copiers_, pool_);
  op.stage->begin();
  return true;
} catch (const std::exception&) {
  op.finish(Status::failed);
  return false;
}

void StagingChannel::start_send(Operation& op) noexcept {
  if (op.on_device && op.blocking) op.stage = &blocking_;
  if (!is_staged(op) && held_.empty()) return inner().start_send(op);
  if (is_staged(op) && !begin(op)) return;
  held_.push(op);
  release_held();
  // Behind others, a send is copied meanwhile. One that the transport follows is copied when that asks for it.
  if (is_staged(op) && !op.done() && !op.stage->handed_any_) (void)op.stage->filled();
  advance_stages();
}

void StagingChannel::start_recv(Operation& op) noexcept {
  if (op.on_device && op.blocking) op.stage = &blocking_;
  if (!is_staged(op)) return inner().start_recv(op);
  if (!begin(op)) return;
  active_.push(op);
  op.stage->handed_any_ = true;
  op.stage->aim(0, op.size);
  inner().start_recv(*op.stage->inner_);
  if (op.stage->inner_->done()) advance_stages();
}

void StagingChannel::start_access(AccessOperation& op) noexcept {
  if (op.on_device && op.blocking && !inner().reaches(op)) op.stage = &blocking_;
  if (!is_staged(op) && (op.kind != Kind::atomic || held_.empty())) return inner().start_access(op);
  if (is_staged(op)) {
    if (!begin(op)) return;
    try_exchange(op);
    if (op.kind == Kind::write) (void)op.stage->filled();
  }
  (op.kind == Kind::read ? active_ : held_).push(op);
  advance_stages();
}

void StagingChannel::try_exchange(AccessOperation& op) noexcept {
  Stage& stage = *op.stage;
  PeerMapping* const mapping = op.window->mapping ? op.window->mapping.get() : op.window->device_mapping.get();
  if (mapping == nullptr || !mapping->enter(needed_for(op.kind))) return;
  const Block whole = mapping->lend_to(stage.device());
  mapping->leave();
  const Device* const target = device_of(whole);
  if (whole.size() == 0 || !is_inside(op.at, op.size, whole.size()) || (target != nullptr && !stage.reaches(*target))) {
    return;
  }
  stage.begin_listing();
  stage.list(Internals::part(whole, op.at, op.size), nullptr);  // The window outlives the operation.
  BlockCopy& copy = stage.begin_exchange();
  copy.allow(op.size);
  copy.advance();
  // The buffer may be withdrawn before this side's next call, so no copy may be left for then.
  if (!copy.all_started()) copy.finish();
  stage.bypass();
}

bool StagingChannel::advance_all() noexcept {
  const std::uint64_t finished = copiers_.finished();
  copiers_.reap();
  bool moved = inner().progress();
  moved |= advance_stages();
  moved |= copiers_.finished() != finished;
  // Many runtimes copy, or learn that a copy has ended, on a thread of their own, which may be waiting for this CPU.
  if (!moved && copiers_.busy()) ::sched_yield();
  return moved;
}

bool StagingChannel::advance_stages() noexcept {
  bool moved = release_held();
  moved |= inner().follow_stages();
  bool sends_have_started = true;
  bool receives_have_ended = true;
  for (Operation *op = active_.first(), *next = nullptr; op != nullptr; op = next) {
    next = op->next;
    BlockCopy& copy = op->stage->copy_;
    if (op->kind == Kind::send && sends_have_started) {
      copy.advance();
      sends_have_started = copy.all_started();
    }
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

bool StagingChannel::release_held() noexcept {
  bool moved = false;
  for (; !held_.empty(); moved = true) {
    Operation& op = held_.front();
    if (!is_staged(op)) {
      held_.pop();
      op.kind == Kind::send ? inner().start_send(op) : inner().start_access(static_cast<AccessOperation&>(op));
      continue;
    }
    const std::uint64_t handed = op.stage->handed_;
    if (!hand_over(op)) return moved || op.stage->handed_ != handed;
    active_.push(held_.pop());
  }
  return moved;
}

bool StagingChannel::hand_over(Operation& op) noexcept {
  Stage& stage = *op.stage;
  stage.copy_.advance();
  return op.kind == Kind::send ? hand_over_send(stage) : hand_over_write(stage);
}

bool StagingChannel::hand_over_send(Stage& stage) noexcept {
  if (stage.copy_.failed()) return true;
  AccessOperation& send = *stage.inner_;
  stage.aim(0, stage.outer_->size);
  send.stage = &stage;
  if (!inner().follows(send)) {
    if (stage.filled() != send.size) return stage.copy_.failed();
    send.stage = nullptr;
  }
  stage.handed_any_ = true;
  stage.handed_ = send.size;
  inner().start_send(send);
  return true;
}

bool StagingChannel::hand_over_write(Stage& stage) noexcept {
  if (stage.bypassed_) return stage.copy_.settled();
  const Operation& op = *stage.outer_;
  for (;;) {
    if (stage.handed_any_ && stage.handed_ == op.size) return true;
    if (stage.handed_any_ && !stage.inner_->done()) return false;
    if (stage.copy_.failed() || (stage.handed_any_ && stage.inner_->status != Status::ok)) return true;
    const std::uint64_t ready = stage.copy_.copied() - stage.handed_;
    if (ready < std::min(part_size(op), op.size - stage.handed_)) return false;
    hand_over_part(stage, ready);
  }
}

void StagingChannel::hand_over_part(Stage& stage, std::uint64_t size) noexcept {
  stage.aim(stage.handed_, size);
  stage.handed_ += size;
  stage.handed_any_ = true;
  inner().start_access(*stage.inner_);
}

bool StagingChannel::has_ended(Operation& op) noexcept {
  Stage& stage = *op.stage;
  if (op.kind == Kind::send) return send_has_ended(stage);
  if (op.kind == Kind::recv) return receive_has_ended(stage);
  if (op.kind == Kind::read) return read_has_ended(stage);
  return !stage.handed_any_ || stage.inner_->done();
}

bool StagingChannel::send_has_ended(Stage& stage) noexcept {
  if (!stage.handed_any_ || stage.inner_->done()) return true;
  // The transport cannot have sent the part that failed, so the peer never sees the message.
  return stage.copy_.failed() && inner().cancel(*stage.inner_);
}

bool StagingChannel::receive_has_ended(Stage& stage) noexcept {
  const Operation& receive = *stage.inner_;
  if (!receive.done()) return false;
  if (stage.bypassed_) return true;
  if (!std::exchange(stage.delivering_, true)) {
    if (!stage.vouched_) stage.rewind();
    // A byte stream counts what has come even when it ends badly.
    stage.copy_.allow(std::min(receive.bytes, receive.size));
  }
  stage.copy_.advance();
  return stage.copy_.settled();
}

bool StagingChannel::read_has_ended(Stage& stage) noexcept {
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
    hand_over_part(stage, std::min(part_size(op), op.size - stage.handed_));
  }
  stage.copy_.advance();
  return stage.copy_.settled();
}

void StagingChannel::conclude(Operation& op, Status otherwise) noexcept {
  Stage& stage = *op.stage;
  const Operation& last = *stage.inner_;
  const bool answered = stage.handed_any_ && last.done();
  stage.copy_.stop();
  stage.keepers_.clear();
  const bool failed = stage.copy_.failed();

  if (!is_access(op)) {
    // A send that has gone did so without the copy that failed.
    if (!answered || (failed && op.kind == Kind::recv)) return op.finish(failed ? Status::failed : otherwise);
    op.note = last.note;
    return op.finish(last.status, last.bytes,
                     stage.bypassed_ || last.route == Route::none ? last.route : Route::staged);
  }
  if (failed) return op.finish(Status::failed);
  if (answered && last.status != Status::ok) return op.finish(last.status);
  const bool whole = stage.copy_.copied() == op.size && (stage.bypassed_ || (answered && stage.handed_ == op.size));
  whole ? op.finish(Status::ok, op.size, stage.bypassed_ ? Route::mapped : Route::staged) : op.finish(otherwise);
}

void StagingChannel::hurry(Operation& op) noexcept {
  // One turn for the copies that the transport is waiting for, and one for those of what it then brings.
  for (int turn = 0; turn < 2 && !op.done(); ++turn) {
    op.stage->copy_.finish();
    advance_all();
  }
}

bool StagingChannel::cancel(Operation& op) noexcept {
  if (!is_staged(op)) return held_.remove(op) || inner().cancel(op);
  Stage& stage = *op.stage;
  // A timeout bounds waiting, not work. Otherwise a call with a short one would never get past its own copies.
  if (op.blocking) hurry(op);
  if (op.done()) return false;

  const bool is_untouched = !stage.handed_any_ && !(is_access(op) && stage.bypassed_);
  if (is_untouched || (!is_access(op) && !stage.inner_->done() && inner().cancel(*stage.inner_))) {
    // A byte stream gives back a receive with the count of what has come, and those bytes are the caller's.
    op.bytes = stage.handed_any_ ? stage.inner_->bytes : 0;
    stage.rewind();
    if (op.kind == Kind::recv) stage.copy_.allow(op.bytes);
    stage.copy_.finish();
    if (!held_.remove(op)) active_.remove(op);
    if (!stage.copy_.failed()) return true;
    op.finish(Status::failed);
  } else if (op.blocking && !is_access(op) && stage.inner_->done()) {
    while (!has_ended(op)) stage.copy_.finish();
    active_.remove(op);
    conclude(op);
  }
  return false;
}

void StagingChannel::abandon(Operation& op) noexcept {
  if (!is_staged(op)) return inner().abandon(op);
  Stage& stage = *op.stage;
  Operation& last = *stage.inner_;
  if (stage.handed_any_ && !last.done() && !(is_access(op) && inner().cancel(last)) && !last.done()) {
    inner().abandon(last);
  }
  stage.rewind();
  if (!held_.remove(op)) active_.remove(op);
}

Block StagingChannel::claim(Block own) noexcept {
  const bool sends_wait = any_in(held_, [](const Operation& op) { return op.kind == Kind::send; });
  return sends_wait ? own : inner().claim(own);
}

bool StagingChannel::arm(os::PollSet& set) noexcept {
  if (idle()) return inner().arm(set);
  const std::uint64_t finished = copiers_.finished();
  if (!inner().arm(set) || advance_stages() || copiers_.finished() != finished) return false;
  if (!copiers_.busy()) return true;
  // No descriptor tells that a copy has ended. Looking again after a share of the time so far wastes only that share.
  const os::Time now = os::Clock::now();
  if (std::exchange(finished_when_armed_, finished) != finished) copying_since_ = now;
  set.wake_by(now + std::clamp<os::Clock::duration>((now - copying_since_) / 8, 10us, 1ms));
  return true;
}

bool StagingChannel::flushed() noexcept {
  return !any_in(held_, is_access) && !any_in(active_, is_access) && inner().flushed();
}

bool StagingChannel::drained() noexcept {
  return held_.empty() && !any_in(active_, [](const Operation& op) { return op.kind != Kind::recv; }) &&
         inner().drained();
}

void StagingChannel::end(Status status) noexcept {
  inner().end(status);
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
