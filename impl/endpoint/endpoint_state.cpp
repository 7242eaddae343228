// An endpoint's connection from its start to its release, and how operations get to it.
#include "endpoint/endpoint_state.hpp"

#include "endpoint/wait_any.hpp"
#include "engine/wait.hpp"
#include "os/real_time.hpp"

namespace hetcomm::detail {
namespace {

using Kind = Operation::Kind;

// A receive that cannot let go of its message yet is asked again this often.
constexpr std::chrono::milliseconds cancel_interval{5};

}  // namespace

Endpoint make_endpoint(std::unique_ptr<Connection> connection, const Options& options) {
  const auto state = std::make_shared<EndpointState>(std::move(connection), options);
  Endpoint endpoint = Internals::endpoint(state);
  if (!options.realtime && options.progress != Progress::thread && !state->connection_->needs_polling() &&
      !state->connection_->access().has_target()) {
    return endpoint;  // The lock is left for whichever thread is going to use it.
  }
  try {
    const Source::Guard guard(*state);
    state->start_serving();
    if (options.progress == Progress::thread) state->background_.advance_everything();
    if (options.realtime) state->prepare_for_real_time(options);
  } catch (...) {
    endpoint.abort();
    throw;
  }
  if (options.realtime) LibraryThread::warm_up();
  return endpoint;
}

EndpointState::EndpointState() : Source({}), flags_(ended) { stop_sleeping(); }

EndpointState::EndpointState(std::unique_ptr<Connection> connection, const Options& options)
    : Source({.waiting = options.waiting,
              .polls_per_check = connection->channel().traits().polls_per_check,
              .is_real_time = options.realtime}),
      carries_notes_(connection->capabilities().has(Feature::notes)),
      channel_(&connection->channel()),
      shm_(dynamic_cast<shm::ShmChannel*>(channel_)),
      capabilities_(connection->capabilities()),
      peer_(connection->peer()),
      connection_(std::move(connection)),
      depth_(options.depth) {
  // Holding a message back would make it late, and takes the library's thread.
  if (!options.realtime || options.coalesce) channel_->use(background_);
  channel_->use(turn_policy_);
  turn_policy_.check({});
  fork_hook_.emplace([this] { disown(); });
}

EndpointState::~EndpointState() { release(); }

void EndpointState::prepare_for_real_time(const Options& options) {
  os::keep_library_resident();
  os::fault_in_stack();
  prepare_wait_any();
  channel_->prepare_for_real_time();
  if (options.coalesce) background_.push_bursts();
}

void EndpointState::set(Flag flag, bool on) noexcept {
  if (has(flag) == on) return;
  on ? flags_.fetch_or(flag, std::memory_order_relaxed)
     : flags_.fetch_and(static_cast<std::uint8_t>(~flag), std::memory_order_relaxed);
}

void EndpointState::hang_up() noexcept {
  const std::scoped_lock lock(hang_up_mutex_);
  if (!connection_) return;
  set(aborted, true);
  connection_->channel().hang_up();
}

// The connection is freed by the next call. A thread that is in one meanwhile sees the flag, or the hang-up.
void EndpointState::abort() noexcept {
  if (is_forked()) return;
  hang_up();
  if (lock().is_held_here()) return;  // This is a signal handler.
  const Guard guard(*this);
  wake_sleepers();
}

void EndpointState::disown() noexcept {
  self_ = weak_from_this().lock();
  flags_.store(ended, std::memory_order_relaxed);
  end_ = Status::failed;
  returned_.disown();
  reason_ = "this process is a forked child, and the endpoint is its parent's; connect again in the child";
}

void EndpointState::release() noexcept {
  if (has(ended)) return;
  connection_->top().end(Status::cancelled);
  ordering_.end(Status::cancelled);
  peeks_.finish_all(Status::cancelled);
  last_report_ = report();
  returned_.clear();
  fork_hook_.reset();
  stop_sleeping();
  turn_policy_.end();
  {
    const std::scoped_lock lock(hang_up_mutex_);
    if ((flags_.exchange(ended, std::memory_order_relaxed) & aborted) != 0) {
      first_ticket_after_abort_ = tickets_ + 1;
      reason_ = "this side aborted the endpoint";
    }
    connection_.reset();
    channel_ = shm_ = nullptr;
  }
  detached_.reap();
}

Connection& EndpointState::open_connection() {
  if (Connection* const open = connection()) return *open;
  throw Error(end_, end_ == Status::closed ? "the endpoint is closed" : reason());
}

void EndpointState::start_serving() {
  set(serves, connection_->access().has_target());
  if (connection_->needs_polling()) background_.advance_everything();
  if (has(serves)) background_.serve_accesses();
}

void EndpointState::start_queuing_writes() {
  set(queues_writes, true);
  if (connection_->access().may_hold_writes_back()) background_.push_posted_writes();
}

bool EndpointState::poll_all() noexcept {
  if (has(aborted)) {
    release();
    return true;
  }
  if (has(ended)) return false;
  bool moved = connection_->top().progress();
  if (!ordering_.is_idle()) moved |= ordering_.advance();
  if (has(ended)) return true;
  background_.note_poll();
  return answer_peeks() || moved;
}

bool EndpointState::answer_peeks() noexcept {
  if (peeks_.empty() || ordering_.has_any({Kind::recv})) return false;
  const Result next = returned_.intercepts() ? returned_.peek() : channel_->peek();
  if (next.status == Status::timed_out) return false;
  while (!peeks_.empty()) {
    peeks_.front().note = next.note;
    peeks_.pop().finish(next.status, next.bytes);
  }
  set(peeking, false);
  return true;
}

void EndpointState::check(os::Time now, bool urgent) noexcept {
  if (now < next_check_ && !urgent) return;
  next_check_ = now + check_interval;
  if (connection() == nullptr) return;
  acknowledge();
  channel_->check_liveness();
  turn_policy_.check(now);
  detached_.reap();
}

bool EndpointState::arm(os::PollSet& set) noexcept {
  if (connection() == nullptr) return true;
  this->set(armed, true);
  acknowledge();
  return !answer_peeks() && connection_->top().arm(set, has(peeking) && !ordering_.has_any({Kind::recv})) &&
         (ordering_.is_idle() || ordering_.arm(set));
}

void EndpointState::disarm() noexcept {
  if (has(ended)) return;
  set(armed, false);
  connection_->access().disarm();
}

bool EndpointState::sleep_briefly() noexcept {
  return !needs_slow_path() && !background_.is_running() && lock().is_unshared() && channel_->sleep_in_receive();
}

void EndpointState::start(Operation& op) noexcept {
  if ((op.on_device || !ordering_.is_idle()) && connection() != nullptr) {
    set(queues_writes, true);
    if (ordering_.takes(op)) return;
  }
  start_now(op);
}

void EndpointState::start_now(Operation& op) noexcept {
  if (connection() == nullptr) return op.finish(end_);
  switch (op.kind) {
    case Kind::send:
      connection_->top().start_send(op);
      break;
    case Kind::recv:
      return returned_.intercepts() ? returned_.start(op) : start_fresh_receive(op);
    case Kind::peek:
      check(os::Clock::now(), false);  // A sender may have said by other ways that it has taken its message back.
      if (has(ended)) return op.finish(end_);
      peeks_.push(op);
      set(peeking, true);
      answer_peeks();
      return;
    default:
      static_cast<AccessOperation&>(op).previous = 0;
      connection_->top().start_access(static_cast<AccessOperation&>(op));
  }
  background_.note_start();
}

void EndpointState::start_fresh_receive(Operation& op) noexcept { connection_->top().start_recv(op); }

bool EndpointState::cancel(Operation& op) noexcept {
  if (connection() == nullptr) return false;
  if (op.kind != Kind::peek) return ordering_.cancel(op) || connection_->top().cancel(op);
  peeks_.remove(op);
  set(peeking, !peeks_.empty());
  return true;
}

void EndpointState::run(Operation& op, Timeout timeout) noexcept {
  BlockingCalls& calls = blocking_[op.queue()];
  if (calls.callers != 0 && !is_forked()) {
    const os::Time deadline = os::deadline_after(timeout);
    ++calls.callers;
    calls.waiting.push(op);
    const bool has_turn =
        wait_until(*this, timeout, [&] { return calls.running == nullptr && calls.waiting.first() == &op; });
    calls.waiting.remove(op);
    --calls.callers;
    if (!has_turn) return op.finish(Status::timed_out);
    timeout = os::time_left(deadline);
  }
  if (op.queue() == 1) returned_.put_in_order();
  start(op);
  complete(op, timeout);
}

[[gnu::always_inline]] inline void EndpointState::wait_for(Operation& op, Timeout timeout) noexcept {
  BlockingCalls& calls = blocking_[op.queue()];
  ++calls.callers;
  calls.running = &op;
  calls.started_after = tickets_;
  while (!wait_until(*this, timeout, [&] { return op.done(); })) {
    if (!cancel(op) && !op.done()) {
      timeout = cancel_interval;
      if (op.kind == Kind::recv) continue;
      connection_->top().abandon(op);
    }
    if (!op.done()) op.finish(Status::timed_out, op.bytes);
    break;
  }
  calls.running = nullptr;
  --calls.callers;
}

void EndpointState::complete(Operation& op, Timeout timeout) noexcept {
  const bool has_to_wait = !op.done();
  if (has_to_wait) wait_for(op, timeout);
  if (conclude(op, has_to_wait ? 0 : UINT64_MAX) && op.kind <= Kind::recv) count_blocking(op, op.kind == Kind::send);
}

}  // namespace hetcomm::detail
