#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include <hetcomm/options.hpp>

#include "core/channel.hpp"
#include "os/system.hpp"

namespace hetcomm::detail {

class AccessServer;
class Exposures;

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

  /// Puts a ForwardingChannel in front of the connection, before its first transfer.
  template <class Decorator, class... Arguments>
  void decorate(const Arguments&... arguments) {
    owned_channel_ = std::make_unique<Decorator>(std::move(owned_channel_), arguments...);
    channel_ = owned_channel_.get();
  }

  [[nodiscard]] const Capabilities& capabilities() const noexcept { return capabilities_; }
  [[nodiscard]] Waiting waiting() const noexcept { return waiting_; }
  [[nodiscard]] unsigned polls_per_look() const noexcept { return polls_per_look_; }
  [[nodiscard]] bool carries_notes() const noexcept { return carries_notes_; }
  [[nodiscard]] bool has_progress_thread() const noexcept { return has_progress_thread_; }

  /// Counts a request against `Options::depth`, from its start until its result is handed over.
  /// The ticket orders the starts, and is never zero.
  [[nodiscard]] bool is_full() const noexcept { return tickets_ == ticket_limit_; }
  [[nodiscard]] std::uint64_t take_ticket() noexcept { return ++tickets_; }
  void return_ticket() noexcept { ++ticket_limit_; }
  [[nodiscard]] std::uint64_t& ticket_limit() noexcept { return ticket_limit_; }

  /// A channel may see the effects of `abort` before the core does, and take them for the peer's doing.
  /// A blocking call that had to wait has ticket 0.
  void blame_abort(Operation& op, std::uint64_t ticket) const noexcept {
    if (op.status != Status::closed && op.status != Status::disconnected) return;
    if (aborted_.load(std::memory_order_relaxed) || ticket < first_ticket_after_abort_) op.status = Status::cancelled;
  }

  /// Calls `Channel::tend` if a millisecond has passed since the last time, or if `at_once`.
  void tend(os::Time now, bool at_once = false) noexcept;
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
  /// Ends every operation, and frees the connection.
  [[gnu::cold]] void release() noexcept;

  Channel* channel_;
  std::atomic<bool> aborted_{false};  // Relaxed: it publishes nothing, and `abort_event_` wakes a sleeper.
  bool carries_notes_ = true;
  bool has_progress_thread_ = false;
  Waiting waiting_ = Waiting::sleep;
  unsigned polls_per_look_ = 1;
  std::uint64_t tickets_ = 0;
  std::uint64_t ticket_limit_ = UINT32_MAX;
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
};

}  // namespace hetcomm::detail
