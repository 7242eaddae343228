#include "endpoint/returned_messages.hpp"

#include <new>
#include <ranges>
#include <vector>

#include "channel/copier.hpp"
#include "endpoint/endpoint_state.hpp"

namespace hetcomm::detail {
namespace {

constexpr const char* overtaken =
    "a receive request was destroyed with a message in it, and a later message had been handed over already; wait for "
    "each started receive, in order, before destroying it";
constexpr const char* not_kept =
    "a receive request was destroyed with a message in it, which could not be kept whole for the next receive; wait "
    "for each started receive before destroying it";
constexpr const char* held_by_sender =
    "a receive request was destroyed with a message in it, while the sender held a later one through `claim`; wait for "
    "each started receive before destroying it";

bool is_stream(const EndpointState& endpoint) noexcept { return !endpoint.capabilities().has(Feature::messages); }

}  // namespace

bool ReturnedMessages::holds_anything(const Operation& op) const noexcept {
  return is_stream(endpoint_) ? op.bytes != 0 : op.has_used_a_message();
}

void ReturnedMessages::take_from(const RequestState& receive) noexcept {
  const Operation& op = receive.op;
  if (!holds_anything(op) || (failure_ != nullptr && receive.started_as() > first_ticket_)) return;
  if (first_ticket_ == none) {
    // Every wait that is inline is made to come by here.
    for (RequestState& each : endpoint_.requests_) each.leave_fast_paths();
  }
  intercept(true);
  first_number_ = std::min(first_number_, op.number);
  first_ticket_ = std::min(first_ticket_, receive.started_as());
  failure_ == nullptr ? keep(op) : fail_pending_receives();
}

void ReturnedMessages::keep(const Operation& op) noexcept try {
  if (failure_ != nullptr || !holds_anything(op)) return;
  const std::uint64_t number = op.number == none && &op == last_given_ ? last_given_number_ : op.number;
  if (number == none || op.status == Status::failed) return lose(not_kept);
  const std::size_t size = std::min(op.bytes, op.size);
  auto storage = std::make_unique_for_overwrite<std::byte[]>(size);
  const std::span bytes(storage.get(), size);
  if (!gather_now(op.blocks, 0, bytes)) return lose(not_kept);
  auto place = messages_.end();
  while (place != messages_.begin() && std::prev(place)->number >= number) --place;
  messages_.insert(place, {number, op.bytes, op.note, std::move(storage), bytes});
} catch (const std::bad_alloc&) {
  lose(not_kept);
}

template <class Use>
void ReturnedMessages::for_each_behind(Use use) const {
  for (RequestState& each : endpoint_.requests_) {
    if (each.op.kind == Operation::Kind::recv && is_behind(each.started_as())) use(each.started_as(), each.op);
  }
  const EndpointState::BlockingCalls& calls = endpoint_.blocking_[1];
  if (calls.running != nullptr && calls.running->kind == Operation::Kind::recv && is_behind(calls.started_after + 1)) {
    use(calls.started_after, *calls.running);
  }
}

void ReturnedMessages::restart_later_receives() noexcept {
  struct Receive {
    std::uint64_t ticket;
    Operation* op;
  };
  std::vector<Receive> later;
  try {
    for_each_behind([&](std::uint64_t ticket, Operation& op) {
      if (!op.done() || op.status != Status::cancelled) later.push_back({ticket, &op});
    });
  } catch (const std::bad_alloc&) {
    return lose(not_kept);
  }
  std::ranges::sort(later, {}, [](const Receive& each) { return std::pair(each.ticket, each.op->blocking); });

  // The last goes first, so that none moves up and takes a message meanwhile. An unreliable endpoint goes on without
  // one that stays, whose message merely comes out of order.
  for (Receive& each : std::views::reverse(later)) {
    const bool is_used = StreamOrdering::has_released(*each.op) && holds_anything(*each.op);
    if (!is_used && endpoint_.stop_receive(*each.op)) continue;
    if (endpoint_.is_reliable()) return lose(is_used ? overtaken : held_by_sender);
    each.op = nullptr;
  }
  std::erase_if(later, [](const Receive& each) { return each.op == nullptr; });
  if (endpoint_.connection() == nullptr) return;
  for (const Receive& each : later) keep(*each.op);
  if (endpoint_.is_reliable() && failure_ == nullptr && !has_all_since_first()) lose(overtaken);
  if (failure_ != nullptr) return;

  first_ticket_ = none;
  for (const auto& [ticket, op] : later) {
    op->rearm();
    op->bytes = 0;
    endpoint_.start(*op);
  }
}

bool ReturnedMessages::has_all_since_first() const noexcept {
  return messages_.empty() || messages_.front().number + messages_.size() >= endpoint_.report().received;
}

void ReturnedMessages::start(Operation& op) noexcept {
  const bool finished =
      failure_ == nullptr && !messages_.empty() && (is_stream(endpoint_) ? give_bytes(op) : give_message(op));
  intercept(failure_ != nullptr || !messages_.empty() || first_ticket_ != none);
  if (finished) return;
  if (failure_ == nullptr) return endpoint_.start_fresh_receive(op);
  op.finish(Status::failed);
}

bool ReturnedMessages::give_message(Operation& op) noexcept {
  while (!messages_.empty()) {
    const Message message = std::move(messages_.front());
    messages_.pop_front();
    op.make_room(message.length);
    const std::size_t size = std::min(message.length, op.size);
    if (size <= message.bytes.size() && scatter_now(op.blocks, 0, message.bytes.first(size))) {
      op.number = message.number;
      op.deliver(message.length, message.note, Route::buffered);
      return true;
    }
    lose(not_kept);
  }
  return false;
}

bool ReturnedMessages::give_bytes(Operation& op) noexcept {
  op.make_room(messages_.front().bytes.size());
  while (!messages_.empty() && op.bytes != op.size) {
    std::span<const std::byte>& rest = messages_.front().bytes;
    const std::size_t size = std::min<std::uint64_t>(rest.size(), op.size - op.bytes);
    if (!scatter_now(op.blocks, op.bytes, rest.first(size))) break;
    op.number = none;
    last_given_ = &op;
    last_given_number_ = messages_.front().number;
    op.bytes += size;
    rest = rest.subspan(size);
    if (rest.empty()) messages_.pop_front();
  }
  if (op.bytes == op.size) {
    op.finish(Status::ok, op.bytes, Route::buffered);
    return true;
  }
  if (op.on_device) lose(not_kept);  // A staged receive cannot go on from the middle.
  return false;
}

void ReturnedMessages::lose(const char* why) noexcept {
  ++lost_;
  if (!endpoint_.is_reliable()) return;
  failure_ = why;
  lost_ += messages_.size();
  messages_.clear();
  fail_pending_receives();
}

// One that cannot be taken back is about to end, and fails then.
void ReturnedMessages::fail_pending_receives() noexcept {
  for_each_behind([this](std::uint64_t /*ticket*/, Operation& op) {
    if (!op.done() && endpoint_.cancel(op)) op.finish(Status::failed);
  });
}

void ReturnedMessages::intercept(bool on) noexcept {
  intercepts_ = on;
  endpoint_.set(EndpointState::returns_messages, on);
  if (!on) first_number_ = none;
}

Result ReturnedMessages::peek() noexcept {
  if (failure_ != nullptr) return {Status::failed};
  if (first_ticket_ != none) return {Status::timed_out};
  if (messages_.empty()) return endpoint_.channel_->peek();
  const Message& next = messages_.front();
  return {.note = next.note, .bytes = is_stream(endpoint_) ? next.bytes.size() : next.length};
}

std::uint64_t ReturnedMessages::first_waiting() const noexcept {
  return failure_ != nullptr || messages_.empty() ? first_number_ : messages_.front().number;
}

void ReturnedMessages::amend(Stats& stats) const noexcept {
  stats.received -= std::min(stats.received, lost_ + messages_.size());
  stats.lost += lost_;
}

void ReturnedMessages::clear() noexcept {
  if (first_ticket_ != none && failure_ == nullptr) failure_ = not_kept;
  messages_.clear();
  intercept(false);
}

}  // namespace hetcomm::detail
