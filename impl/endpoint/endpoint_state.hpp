#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include <hetcomm/endpoint.hpp>

#include "connection/connection.hpp"
#include "endpoint/background_work.hpp"
#include "endpoint/detached_requests.hpp"
#include "endpoint/message_counts.hpp"
#include "endpoint/request_state.hpp"
#include "endpoint/returned_messages.hpp"
#include "endpoint/stream_ordering.hpp"
#include "endpoint/thread_turns.hpp"
#include "engine/source.hpp"
#include "transport/shm/shm_channel.hpp"

namespace hetcomm::detail {

/// How long a destructor drains.
inline constexpr std::chrono::seconds drain_in_destructor{1};

/// Throws Error.
Endpoint make_endpoint(std::unique_ptr<Connection> connection, const Options& options);

/// What an Endpoint shares with its requests and remotes. It outlives the connection, so they may end in any order.
/// Every call needs the lock, except where said.
///
/// A message goes straight to the channel, unless the endpoint has one of its flags set. The shared-memory channel is
/// called by its own type, since there a virtual call is a good part of a message's time.
class EndpointState final : public Source {
 public:
  /// The states that take messages off the fast path.
  enum Flag : std::uint8_t {
    aborted = 1,
    ended = 2,
    armed = 4,              ///< Another thread may be asleep on it.
    queues_writes = 8,      ///< One-sided writes may still be under way: in software, or behind a device.
    serves = 16,            ///< It serves accesses in software.
    returns_messages = 32,  ///< See ReturnedMessages.
    peeking = 64,
  };

  /// A closed endpoint.
  EndpointState();
  EndpointState(std::unique_ptr<Connection> connection, const Options& options);
  ~EndpointState() override;

  // These need no lock.
  [[nodiscard]] bool has(unsigned flags) const noexcept {
    return (flags_.load(std::memory_order_relaxed) & flags) != 0;
  }
  [[nodiscard]] bool needs_slow_path() const noexcept { return has(~0U); }
  [[nodiscard]] const Capabilities& capabilities() const noexcept { return capabilities_; }
  [[nodiscard]] const Peer& peer() const noexcept { return peer_; }
  [[nodiscard]] bool is_reliable() const noexcept { return capabilities_.delivery == Delivery::reliable; }
  [[nodiscard]] bool carries_notes() const noexcept { return carries_notes_; }
  [[nodiscard]] bool is_forked() const noexcept { return self_ != nullptr; }
  [[nodiscard]] std::shared_ptr<EndpointState> shared() {
    return std::static_pointer_cast<EndpointState>(shared_from_this());
  }

  // These two take the lock themselves.
  void abort() noexcept;
  Status close(Timeout timeout) noexcept;

  /// Null once the connection has been freed, and in a forked child. Look it up after each wait.
  [[nodiscard]] Connection* connection() noexcept {
    if (has(aborted)) [[unlikely]] {
      release();
    }
    return has(ended) ? nullptr : connection_.get();
  }
  /// The same, but throws Error.
  Connection& open_connection();
  /// The socket beside an open endpoint's shared memory. Null on other transports.
  [[nodiscard]] shm::Control* control() noexcept {
    return connection() != nullptr && shm_ != nullptr ? &shm_->control() : nullptr;
  }

  [[gnu::always_inline]] bool poll() noexcept override {
    if (needs_slow_path()) [[unlikely]] {
      return poll_all();
    }
    return poll_channel();
  }
  void check(os::Time now, bool urgent) noexcept override;
  bool sleep_briefly() noexcept override;

  // Operations: endpoint_state.cpp.

  /// Gives `op`, whose blocks have been checked, to whoever carries it out.
  void start(Operation& op) noexcept;
  /// The same, once it need wait for no work on a device.
  void start_now(Operation& op) noexcept;
  [[nodiscard]] StreamOrdering& ordering() noexcept { return ordering_; }
  /// As `Channel::cancel`, for an operation that is not done.
  bool cancel(Operation& op) noexcept;
  /// Starts a blocking operation when its turn comes, waits for it, and takes it back at the deadline.
  template <Operation::Kind kind>
  [[gnu::always_inline]] void run_message(Operation& op, Timeout timeout) noexcept;
  void run(Operation& op, Timeout timeout) noexcept;

  /// See `Initiator::try_posting`.
  bool try_posting(const Window& window, std::uint64_t at, const Block& block) noexcept {
    if (has(aborted | ended) || !connection_->access().try_posting(window, at, block)) return false;
    background_.note_start();
    return true;
  }

  /// Call these after changing what is exposed or attached. They throw Error.
  void start_serving();
  void start_queuing_writes();

  /// The result of a call that has had no effect.
  Result refuse(Status status, const char* reason) noexcept {
    reason_ = reason;
    return {status};
  }

  // Requests: request.cpp and request_starts.cpp.

  /// Lets the layers and the channel get ready for it. Throws Error.
  Request prepare(std::unique_ptr<RequestState> request);
  /// See `Request::order_with`.
  void order_with(RequestState& request, const UserStream* stream);
  Status start(RequestState& request, std::uint64_t size, std::uint32_t note) noexcept;
  /// These two make up `Request::wait`, and take the lock themselves. `succeeds_at_once` polls once. In a stream of
  /// messages that is usually enough, and it is much cheaper than getting ready to wait.
  bool succeeds_at_once(RequestState& request) noexcept;
  Result wait_for(RequestState& request, Timeout timeout) noexcept;
  /// Call it before looking whether a started request is done.
  void catch_up(RequestState& request) noexcept;
  /// Whether `catch_up` has receives to start again, which somebody may be waiting for.
  [[nodiscard]] bool is_out_of_order() const noexcept { return returned_.is_out_of_order(); }
  void put_in_order() noexcept { returned_.put_in_order(); }
  /// Hands over the result of a request that is done.
  Result collect(RequestState& request) noexcept;
  /// Finishes a started receive, by taking it back or by waiting a moment for its message. False if neither works.
  bool stop_receive(Operation& op) noexcept;
  /// Takes a started request whose owner is destroying it (R7).
  void take_over(std::unique_ptr<RequestState> request) noexcept;
  [[nodiscard]] bool has_detached_requests() noexcept {
    if (is_forked()) return false;
    detached_.reap();
    return !detached_.is_empty();
  }
  void forget(RequestState& request) noexcept;
  [[nodiscard]] const RequestList& requests() const noexcept { return requests_; }

  // Outcomes: endpoint_outcomes.cpp.

  Status flush(Timeout timeout) noexcept;
  [[nodiscard]] std::string reason();
  [[nodiscard]] Stats stats() noexcept;

 private:
  friend class BackgroundWork;
  friend class ReturnedMessages;
  friend Endpoint make_endpoint(std::unique_ptr<Connection> connection, const Options& options);

  /// The blocking calls of one `Operation::queue`. One runs at a time, and the others wait in order.
  struct BlockingCalls {
    std::uint32_t callers = 0;
    Operation* running = nullptr;
    std::uint64_t started_after = 0;  ///< The last ticket that was given out before `running` began to wait.
    OperationQueue waiting;
  };

  /// Throws Error.
  void prepare_for_real_time(const Options& options);
  bool arm(os::PollSet& set) noexcept override;
  void disarm() noexcept override;
  void set(Flag flag, bool on) noexcept;
  [[gnu::always_inline]] bool poll_channel() noexcept {
    return shm_ != nullptr ? shm_->progress() : channel_->progress();
  }
  bool poll_all() noexcept;
  bool answer_peeks() noexcept;
  /// Starts a receive on the channel, past any returned messages.
  void start_fresh_receive(Operation& op) noexcept;
  /// Waits for a blocking operation that has its turn and is started, and takes it back at the deadline.
  void complete(Operation& op, Timeout timeout) noexcept;
  void wait_for(Operation& op, Timeout timeout) noexcept;

  // The ways that a request starts. The fast ones hand over to the last, which is the general one.
  [[nodiscard]] RequestHead::Starter starter_for(const RequestState& request) const noexcept;
  /// The caller unlocks, whatever it says.
  bool enter_fast_path(RequestState& request, BiasedLock::ThreadRecord& me) noexcept;
  template <class Exact, Operation::Kind kind>
  static Status start_on_fast_path(RequestHead& head, std::uint32_t note) noexcept;
  static Status start_short_send(RequestHead& head, std::uint32_t note) noexcept;
  template <bool advertised>
  static Status start_simple_receive(RequestHead& head, std::uint32_t note) noexcept;
  static Status start_whole(RequestHead& head, std::uint32_t note) noexcept;
  void rearm(RequestState& request, std::uint64_t size, std::uint32_t note) noexcept;

  /// Corrects the status of a finished operation by what only the endpoint knows, and keeps the reason for a failure.
  /// True if it has moved its message. A blocking call that had to wait has ticket 0.
  bool conclude(Operation& op, std::uint64_t ticket) noexcept {
    if (op.status == Status::ok && returned_.failure() == nullptr) [[likely]] {
      return true;
    }
    interpret_failure(op, ticket);
    return op.status == Status::ok || op.status == Status::truncated;
  }
  [[gnu::always_inline]] void count_blocking(const Operation& op, bool sends) noexcept {
    counts_[sends ? 0 : 1].add(op);
    // Here telling the peer costs one store, so it need not wait for a next call, which may never come.
    if (!sends && shm_ != nullptr && receive_requests_ == 0 && !returned_.intercepts())
      shm_->acknowledge(op.number + 1);
  }
  void interpret_failure(Operation& op, std::uint64_t ticket) noexcept;
  /// Keeps the reason for a status that came from the channel.
  void explain(Status status) noexcept;
  [[nodiscard]] Status status() noexcept { return connection() != nullptr ? channel_->status() : end_; }
  [[nodiscard]] Report report() noexcept { return has(ended) ? last_report_ : connection_->access().report(); }
  /// Tells the channel how many messages the application has been handed.
  void acknowledge() noexcept;
  /// `ok`, or how a write that nobody waited for was lost, once.
  Status take_lost_write() noexcept;
  /// What `close` says once nothing is left to drain.
  Status judge_delivery() noexcept;
  /// Drains, tells the peer and frees.
  void close_connection(Timeout timeout) noexcept;
  [[nodiscard]] bool owes_sends() noexcept;

  /// Ends the connection in the peer's eyes. It needs no lock.
  void hang_up() noexcept;
  /// Ends the endpoint from this side, so that its calls say `failed`.
  void give_up(const char* reason) noexcept;
  /// In a forked child.
  void disown() noexcept;
  /// Ends every operation, and frees the connection.
  [[gnu::cold]] void release() noexcept;

  // What a short message touches comes first.
  std::atomic<std::uint8_t> flags_{0};  // Relaxed: it publishes nothing. Only `aborted` is set without the lock.
  bool carries_notes_ = true;
  std::uint32_t receive_requests_ = 0;
  Channel* channel_ = nullptr;
  shm::ShmChannel* shm_ = nullptr;       // The same, if it is one.
  std::uint64_t tickets_ = 0;            // A ticket numbers the start of a request. This is the last one.
  std::array<MessageCounts, 2> counts_;  // By `Operation::queue`. A request's last message may not be in them yet.
  std::array<BlockingCalls, 3> blocking_;

  Capabilities capabilities_{.max_message = UINT64_MAX};
  Peer peer_;
  std::mutex hang_up_mutex_;  // Keeps the connection in place while another thread aborts.
  std::unique_ptr<Connection> connection_;
  os::Time next_check_;
  std::uint64_t acknowledged_ = 0;
  OperationQueue peeks_;

  RequestList requests_;
  DepthLimit depth_{UINT32_MAX};
  ReturnedMessages returned_{*this};
  StreamOrdering ordering_{*this};
  DetachedRequests detached_;
  BackgroundWork background_{*this};
  ThreadTurns turn_policy_{lock()};

  Status end_ = Status::closed;  // What calls say once it has ended.
  Report last_report_;
  std::optional<Status> closed_as_;
  const char* reason_ = nullptr;
  std::uint64_t first_ticket_after_abort_ = 0;
  std::uint64_t used_up_ = 0;  // Messages that a receive took and then failed to deliver.

  // A child's copy holds itself, and so is never destroyed: that would free what the parent's adapter is using.
  std::shared_ptr<Source> self_;
  std::optional<os::ForkHook> fork_hook_;
};

template <Operation::Kind kind>
inline void EndpointState::run_message(Operation& op, Timeout timeout) noexcept {
  constexpr bool sends = kind == Operation::Kind::send;
  if (needs_slow_path() || blocking_[sends ? 0 : 1].callers != 0) [[unlikely]] {
    return run(op, timeout);
  }
  if (shm_ == nullptr) {
    sends ? channel_->start_send(op) : channel_->start_recv(op);
  } else if (sends) {
    shm_->start_send(op);
  } else {
    shm_->start_recv(op);
    shm_->poll_receives();
  }
  if (!op.done() || op.status != Status::ok) return complete(op, timeout);
  count_blocking(op, sends);
}

}  // namespace hetcomm::detail
