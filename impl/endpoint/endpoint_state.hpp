#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <hetcomm/options.hpp>

#include "channel/channel.hpp"
#include "endpoint/detached_requests.hpp"
#include "connection/ended_channel.hpp"
#include "endpoint/returned_messages.hpp"
#include "os/system.hpp"

namespace hetcomm::detail {

class AccessServer;
class Exposures;

/// How long a destructor drains.
inline constexpr std::chrono::seconds parting_drain{1};

/// What an Endpoint shares with its requests and remotes. It outlives the connection, so they may end in any order.
class EndpointState : public std::enable_shared_from_this<EndpointState> {
 public:
  /// A closed endpoint.
  EndpointState() noexcept;
  /// `id` and `peer_id` mark the tokens that each side makes.
  EndpointState(std::unique_ptr<Channel> channel, Capabilities capabilities, const Options& options,
                std::uint64_t id = 0, std::uint64_t peer_id = 0);
  ~EndpointState();

  /// The connection, or a stand-in that answers `closed`. Look it up for each use: it is replaced as things change.
  Channel& channel() noexcept {
    if (aborted_.load(std::memory_order_relaxed)) [[unlikely]] {
      release();
    }
    return *channel_;
  }

  /// Whether `channel` would return that one.
  [[nodiscard]] bool uses(const Channel* channel) const noexcept {
    return channel == channel_ && !aborted_.load(std::memory_order_relaxed);
  }

  /// False once the connection has been freed, and in a forked child.
  [[nodiscard]] bool is_open() noexcept { return &channel() != &ended_; }
  [[nodiscard]] bool is_forked() const noexcept { return is_forked_; }

  /// Puts a ForwardingChannel in front of the connection, before its first transfer.
  template <class Decorator, class... Arguments>
  void decorate(const Arguments&... arguments) {
    owned_channel_ = std::make_unique<Decorator>(std::move(owned_channel_), arguments...);
    channel_ = owned_channel_.get();
  }

  [[nodiscard]] const Capabilities& capabilities() const noexcept { return capabilities_; }
  [[nodiscard]] bool is_reliable() const noexcept { return capabilities_.delivery == Delivery::reliable; }
  [[nodiscard]] Waiting waiting() const noexcept { return waiting_; }
  [[nodiscard]] unsigned polls_per_check() const noexcept { return polls_per_look_; }
  [[nodiscard]] bool carries_notes() const noexcept { return carries_notes_; }
  [[nodiscard]] bool has_progress_thread() const noexcept { return has_progress_thread_; }

  /// Counts a request against `Options::depth`, from its start until its result is handed over.
  /// The ticket orders the starts, and is never zero.
  [[nodiscard]] bool is_full() const noexcept { return tickets_ == ticket_limit_; }
  [[nodiscard]] std::uint64_t take_ticket() noexcept { return ++tickets_; }
  void return_ticket() noexcept { ++ticket_limit_; }
  [[nodiscard]] std::uint64_t& ticket_limit() noexcept { return ticket_limit_; }

  /// For an endpoint that is full: true if a request whose owner has destroyed it has ended since.
  [[nodiscard]] bool make_room() noexcept;

  /// Takes a started request whose owner is destroying it (R7).
  void take_over(std::unique_ptr<RequestState> request) noexcept;
  [[nodiscard]] ReturnedMessages& returned() noexcept { return returned_; }
  /// The list of every prepared send.
  [[nodiscard]] RequestState*& sends() noexcept { return sends_; }

  /// Corrects the status of a finished operation by what only the core knows, and keeps the reason for a failure.
  /// A blocking call that had to wait has ticket 0.
  void interpret(Operation& op, std::uint64_t ticket) noexcept {
    if (op.status != Status::ok || returned_.failure() != nullptr) [[unlikely]] {
      interpret_failure(op, ticket);
    }
  }
  /// The result of a call that has had no effect.
  Result refuse(Status status, const char* reason) noexcept {
    reason_ = reason;
    return {status};
  }
  [[nodiscard]] std::string reason();
  [[nodiscard]] Stats stats() noexcept;

  /// Calls `Channel::check_liveness` if a millisecond has passed since the last time, or if `at_once`.
  void check_liveness(os::Time now, bool at_once = false) noexcept;
  /// As `Channel::arm`, and `abort` ends the sleep too.
  bool arm(os::PollSet& set) noexcept;
  /// For a wait on this endpoint alone.
  os::PollSet& poll_set() noexcept { return poll_set_; }

  /// Waits for a started blocking operation, and takes it back at the deadline.
  void complete(Operation& op, Timeout timeout) noexcept;

  Status flush(Timeout timeout) noexcept;
  Status close(Timeout timeout) noexcept;
  void abort() noexcept;

  /// Registers the listed buffers and exposes them. Returns their tokens, for the peer's `set_peer_listing`.
  std::vector<Token> publish(const std::vector<ListedBuffer>& buffers);
  void set_peer_listing(std::vector<Token> tokens) noexcept { peer_listing_ = std::move(tokens); }

  Token expose(const Buffer& buffer, Access access);
  void withdraw(const Token& token);
  Remote attach(const Token& token);
  Remote remote(std::size_t index);

  /// Whether some writes go to the peer's server or wait for a device, and so may still be under way.
  [[nodiscard]] bool queues_writes() const noexcept { return queues_writes_; }

  /// Readies the endpoint for operations with blocks on a device. The second says false where the first throws.
  void use_devices();
  [[nodiscard]] bool try_using_devices() noexcept;

 private:
  void require_one_sided();
  void add_access_client();
  void add_staging();
  void add_progress_thread();
  void interpret_failure(Operation& op, std::uint64_t ticket) noexcept;
  /// Keeps the reason for a status that came from the channel.
  void explain(Status status) noexcept;
  /// `ok`, or how a write that nobody waited for was lost, once.
  Status take_lost_write() noexcept;
  /// What `close` says once nothing is left to drain.
  Status judge_delivery() noexcept;
  /// Drains, tells the peer and frees.
  Status close_connection(Timeout timeout) noexcept;
  [[nodiscard]] bool owes_sends() noexcept;
  /// Ends the endpoint from this side, so that its calls say `failed`.
  void give_up(const char* reason) noexcept;
  /// In a forked child.
  void disown() noexcept;
  /// Ends every operation, and frees the connection.
  [[gnu::cold]] void release() noexcept;

  Channel* channel_ = &ended_;
  std::atomic<bool> aborted_{false};  // Relaxed: it publishes nothing, and `abort_event_` wakes a sleeper.
  bool carries_notes_ = true;
  bool has_progress_thread_ = false;
  bool is_forked_ = false;
  Waiting waiting_ = Waiting::sleep;
  unsigned polls_per_look_ = 1;
  std::uint64_t tickets_ = 0;
  std::uint64_t ticket_limit_ = UINT32_MAX;
  ReturnedMessages returned_{*this};
  Capabilities capabilities_{.max_message = UINT64_MAX};
  os::Time next_tending_;

  std::mutex abort_mutex_;  // Keeps the next two in place while another thread aborts.
  std::unique_ptr<Channel> owned_channel_;
  std::unique_ptr<os::Event> abort_event_;

  std::uint64_t first_ticket_after_abort_ = 0;
  std::uint64_t id_ = 0;
  std::uint64_t peer_id_ = 0;
  std::vector<Token> peer_listing_;
  std::unique_ptr<Exposures> exposures_;
  std::unique_ptr<AccessServer> server_;
  bool has_access_client_ = false;
  bool has_staging_ = false;
  bool forbids_staging_ = false;
  bool queues_writes_ = false;
  os::PollSet poll_set_;

  EndedChannel ended_;
  RequestState* sends_ = nullptr;
  DetachedRequests detached_;
  std::optional<Status> closed_as_;
  const char* reason_ = nullptr;
  std::uint64_t used_up_ = 0;  // Messages that a receive took and then failed to deliver.
  // A child's copy holds itself, and so is never destroyed: that would join threads which the child does not have, and
  // free what the parent's adapter is using.
  std::shared_ptr<EndpointState> self_;
  std::optional<os::ForkHook> fork_hook_;
};

}  // namespace hetcomm::detail
