#pragma once

#include <list>
#include <memory>
#include <vector>

#include "endpoint/request_stream.hpp"
#include "os/poll.hpp"

namespace hetcomm::detail {

class EndpointState;

/// Orders one endpoint's transfers with the application's work on devices. Every call needs the endpoint's lock.
///
/// An operation waits here until the work before its start has ended: that of its request's stream, or else of its
/// memory's default stream. The CPU looks for that end, because the copy may fall to the peer's device or to a network
/// adapter, which know nothing of streams. Later operations wait behind it as far as R1 and R5 ask.
class StreamOrdering {
 public:
  explicit StreamOrdering(EndpointState& endpoint) noexcept : endpoint_(endpoint) {}

  /// No operation waits here, and no stream is held.
  [[nodiscard]] bool is_idle() const noexcept { return waiting_.empty() && held_.empty(); }

  /// See `RequestStream::begin`. The stream is released when its operation is done.
  bool hold(RequestStream& stream) noexcept { return stream.begin(held_); }

  /// False if `op` can start now. Otherwise it is started from here, or has failed.
  bool takes(Operation& op) noexcept;
  /// Starts what no longer has to wait, and releases streams. True if anything moved.
  bool advance() noexcept;
  /// As `Channel::arm`, after the connection's.
  bool arm(os::PollSet& set) noexcept;
  /// Gives `op` back. False if it is not here.
  bool cancel(const Operation& op) noexcept;
  void end(Status status) noexcept;

  [[nodiscard]] bool has(const Operation& op) const noexcept;
  [[nodiscard]] bool has_any(std::initializer_list<Operation::Kind> kinds) const noexcept;
  /// Whether the device may yet change what `op` is to send.
  [[nodiscard]] bool awaits_device(const Operation& op) noexcept;
  /// Whether `op` has ended, and the later work of its stream may have used its memory.
  [[nodiscard]] static bool has_released(const Operation& op) noexcept;

 private:
  struct Entry {
    CopyState test() noexcept;

    Operation* op = nullptr;
    std::vector<std::unique_ptr<Fence>> fences;  // Of default streams.
  };
  using List = std::list<Entry>;

  /// The first that has nothing left to wait for, and how its device's work ended.
  std::pair<List::iterator, CopyState> find_ready() noexcept;
  Operation& remove(List::iterator entry) noexcept;
  bool release_streams() noexcept;

  EndpointState& endpoint_;
  List waiting_;
  List spare_;  // So that a request with a stream allocates nothing in the steady state.
  IntrusiveList<RequestStream> held_;
  os::Time waiting_since_;
};

}  // namespace hetcomm::detail
