#include "endpoint/stream_ordering.hpp"

#include <algorithm>
#include <array>

#include "endpoint/endpoint_state.hpp"

namespace hetcomm::detail {
namespace {

using namespace std::chrono_literals;
using Kind = Operation::Kind;

RequestStream* stream_of(const Operation& op) noexcept {
  return op.blocking ? nullptr : static_cast<const AccessOperation&>(op).stream;
}

/// Receives keep their order, and so does all that goes out. Reads keep none.
bool follows(const Operation& later, const Operation& earlier) noexcept {
  return later.kind != Kind::read && earlier.kind != Kind::read &&
         (later.kind == Kind::recv) == (earlier.kind == Kind::recv);
}

/// Throws Error.
std::vector<std::unique_ptr<Fence>> default_fences(const Operation& op) {
  std::vector<std::unique_ptr<Fence>> fences;
  if (!op.on_device || op.size == 0 || stream_of(op) != nullptr) return fences;
  const Region* last = nullptr;
  for (const Block& block : op.blocks) {
    Region* const region = Internals::region(block);
    if (block.size() == 0 || !Internals::on_device(block) || std::exchange(last, region) == region) continue;
    std::unique_ptr<Fence> fence = region->pending_work(op.kind == Kind::recv || op.kind == Kind::read);
    if (fence) fences.push_back(std::move(fence));
  }
  return fences;
}

}  // namespace

CopyState StreamOrdering::Entry::test() noexcept {
  if (RequestStream* const stream = stream_of(*op)) return stream->test();
  for (; !fences.empty(); fences.pop_back()) {
    if (const CopyState state = fences.back()->test(); state != CopyState::done) return state;
  }
  return CopyState::done;
}

bool StreamOrdering::takes(Operation& op) noexcept try {
  if (op.kind == Kind::peek) return false;
  Entry entry{&op, default_fences(op)};
  const bool is_behind = std::ranges::any_of(waiting_, [&](const Entry& each) { return follows(op, *each.op); });
  if (!is_behind && entry.test() == CopyState::done) return false;
  if (spare_.empty()) spare_.emplace_back();
  if (waiting_.empty()) waiting_since_ = os::Clock::now();
  spare_.front() = std::move(entry);
  waiting_.splice(waiting_.end(), spare_, spare_.begin());
  return true;
} catch (const std::exception&) {
  op.finish(Status::failed);
  return true;
}

auto StreamOrdering::find_ready() noexcept -> std::pair<List::iterator, CopyState> {
  std::array<bool, 2> is_blocked{false, endpoint_.is_out_of_order()};  // What goes out, and receives.
  for (auto entry = waiting_.begin(); entry != waiting_.end(); ++entry) {
    const Kind kind = entry->op->kind;
    bool& blocked = is_blocked[kind == Kind::recv ? 1 : 0];
    if (blocked && kind != Kind::read) continue;
    if (const CopyState state = entry->test(); state != CopyState::running) return {entry, state};
    blocked = blocked || kind != Kind::read;
  }
  return {waiting_.end(), CopyState::running};
}

Operation& StreamOrdering::remove(List::iterator entry) noexcept {
  entry->fences.clear();
  spare_.splice(spare_.end(), waiting_, entry);
  return *entry->op;
}

bool StreamOrdering::advance() noexcept {
  // A start may cancel others, so each is looked for afresh.
  for (bool moved = false;; moved = true) {
    const auto [entry, state] = find_ready();
    if (entry == waiting_.end()) return release_streams() || moved;
    Operation& op = remove(entry);
    waiting_since_ = os::Clock::now();
    state == CopyState::done ? endpoint_.start_now(op) : op.finish(Status::failed);
  }
}

bool StreamOrdering::release_streams() noexcept {
  // Receives that are being put in order only seem to have ended.
  if (endpoint_.is_out_of_order()) return false;
  bool any = false;
  for (auto next = held_.begin(); next != held_.end();) {
    RequestStream& stream = *next;
    ++next;
    if (!stream.is_done()) continue;
    stream.release();
    any = true;
  }
  return any;
}

bool StreamOrdering::arm(os::PollSet& set) noexcept {
  if (advance()) return false;
  if (waiting_.empty()) return true;
  // As for copies: no descriptor tells of the end, so it is looked for after a share of the time so far.
  const os::Time now = os::Clock::now();
  set.wake_by(now + std::clamp<os::Clock::duration>((now - waiting_since_) / 8, 10us, 1ms));
  return true;
}

bool StreamOrdering::cancel(const Operation& op) noexcept {
  const auto entry = std::ranges::find(waiting_, &op, &Entry::op);
  if (entry == waiting_.end()) return false;
  remove(entry);
  return true;
}

void StreamOrdering::end(Status status) noexcept {
  while (!waiting_.empty()) remove(waiting_.begin()).finish(status);
  while (!held_.empty()) held_.first()->release();
}

bool StreamOrdering::has(const Operation& op) const noexcept {
  return std::ranges::find(waiting_, &op, &Entry::op) != waiting_.end();
}

bool StreamOrdering::has_any(std::initializer_list<Kind> kinds) const noexcept {
  return std::ranges::any_of(waiting_, [&](const Entry& each) { return std::ranges::count(kinds, each.op->kind); });
}

bool StreamOrdering::awaits_device(const Operation& op) noexcept {
  const auto entry = std::ranges::find(waiting_, &op, &Entry::op);
  return entry != waiting_.end() && entry->test() == CopyState::running;
}

bool StreamOrdering::has_released(const Operation& op) noexcept {
  const RequestStream* const stream = stream_of(op);
  return stream != nullptr && !stream->is_none() && !stream->is_held() && op.done();
}

}  // namespace hetcomm::detail
