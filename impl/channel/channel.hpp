// The seam between an endpoint and its transport. A new transport seldom implements it: see protocol/driver.hpp.
#pragma once

#include <memory>

#include "channel/access_stream.hpp"
#include "channel/burst.hpp"
#include "channel/grant.hpp"
#include "channel/operation.hpp"
#include "channel/report.hpp"
#include "channel/turn.hpp"
#include "memory/region.hpp"
#include "os/poll.hpp"

namespace hetcomm::detail {

/// One side of an established connection. Nothing here waits: the engine owns deadlines and sleeping.
/// Calls are made under the endpoint's lock, by any thread, except for `hang_up`.
class Channel {
 public:
  /// What never changes about a channel.
  struct Traits {
    /// Idle polls between two checks of the clock and the peer. Larger where a poll is cheap.
    unsigned polls_per_check = 1;
    /// The peer can map this side's shareable memory.
    bool maps_memory = false;
    /// The peer's accesses to what `expose` took advance only during `progress`, so the library's thread calls it (R9).
    bool serves_when_polled = false;
  };

  Channel() noexcept = default;
  explicit Channel(const Traits& traits) noexcept : traits_(traits) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  virtual ~Channel() = default;

  [[nodiscard]] const Traits& traits() const noexcept { return traits_; }

  /// Corrects what the transport declared with what this connection turned out to have. Called once, before all else.
  virtual void amend(Capabilities& /*capabilities*/) const {}

  /// The handshake calls this again and again, until it says that a packet has gone to the peer and back. It never
  /// waits, and leaves the handshake's socket alone. Throws Error with `disconnected` if that is known not to work.
  virtual bool establish() { return true; }

  // Transfers.

  /// Does ahead of time what transfers from or to `region`, or of a persistent `op`, would do on first use.
  virtual void prepare(Region& /*region*/) {}
  virtual void prepare(Operation& /*op*/) {}

  /// The same for all transfers, on a transport with `Feature::realtime`. Throws Error.
  virtual void prepare_for_real_time() {}

  /// Each takes `op` until the channel finishes it, which may be at once, or `cancel` or `abandon` gives it back.
  virtual void start_send(Operation& op) noexcept = 0;
  virtual void start_recv(Operation& op) noexcept = 0;
  virtual void start_access(AccessOperation& op) noexcept { op.finish(Status::unsupported); }

  /// Once no started receive is left: `ok` with the `bytes` and `note` of the next message, or how a receive would end
  /// if there will be none. Until then it says `timed_out`.
  virtual Result peek() noexcept = 0;

  /// Gives `op` back, unfinished, if that can be done without the peer noticing. A blocking send is either given back
  /// or finished. A blocking receive may be refused, and is then asked for again after a moment's progress.
  /// A byte stream gives back what is half done, with the count in `op.bytes`.
  virtual bool cancel(Operation& op) noexcept = 0;

  /// Gives back a blocking send, or an access, that `cancel` neither gave back nor finished. It may still take effect.
  virtual void abandon(Operation& /*op*/) noexcept {}

  /// Calls `Operation::relocate` for an unfinished send or write, after which nothing reads the old memory. The copy
  /// is in no Buffer. False, with nothing changed, if that cannot be done now.
  virtual bool relocate(Operation& op, std::span<const Block> copy) noexcept {
    op.relocate(copy);
    return true;
  }

  /// See `Endpoint::claim`.
  virtual Block claim(Block own) noexcept { return own; }

  /// A channel that holds short sends back, as burst.hpp describes, does so only once it has a timer.
  virtual void use(PushTimer& /*timer*/) noexcept {}
  /// The timer has gone off.
  virtual Pushed push() noexcept { return Pushed::all; }
  /// Sets how much of a long request to move in one call: see turn.hpp. Until then, all turns are long.
  virtual void use(const TurnPolicy& /*policy*/) noexcept {}

  // Progress.

  /// Advances both directions by a bounded amount. True if anything moved, so that another call may move more.
  virtual bool progress() noexcept = 0;

  /// Checks what `progress` leaves out as too slow, such as whether the peer lives. It is called about once in a
  /// millisecond during a wait, and after a sleep that `progress` found no reason for.
  virtual void check_liveness() noexcept {}

  /// The application has been handed this many messages, which the peer should learn soon: see `Stats::delivered`.
  /// It comes before `check_liveness`, `arm` and the calls that close, if the count has changed.
  virtual void acknowledge(std::uint64_t /*delivered*/) noexcept {}

  /// Adds what to sleep on; if `peeking`, the next message too. False if there is no time to sleep. `disarm` follows
  /// either way, and any other call may come between. Until then, what `progress`, `peek` or `check_liveness` could
  /// act on ends the sleep. A descriptor that has been named stays open until `end`.
  /// A wake-up more than 2 ms away must be a fixed time, since the channel may be armed again and again.
  virtual bool arm(os::PollSet& set, bool peeking) noexcept = 0;
  virtual void disarm() noexcept {}

  /// A quicker way to sleep, for a thread that has the endpoint to itself: in the system call that takes the next
  /// message, for at most 50 ms, and no longer after `hang_up`. False if it did not.
  virtual bool sleep_in_receive() noexcept { return false; }

  // The end.

  /// `ok`, or how the connection ended. Messages that came before the end may still be waiting.
  virtual Status status() noexcept = 0;

  /// It still answers after `end`. The endpoint turns a receive's `closed` into `disconnected` if a reliable message is
  /// lost, and counts bytes and routes itself.
  virtual Report report() noexcept = 0;

  /// Every one-sided operation has taken effect, and every send that was `ok` has left the process.
  virtual bool flushed() noexcept { return true; }

  /// Called again and again while `close` drains. Once no receive is left, it tells the peer that none will follow, and
  /// the peer's sends end `closed`. So two sides that close do not wait for each other.
  virtual void stop_receiving() noexcept {}

  /// Nothing that was sent would be lost by closing now, or waiting would not help.
  virtual bool drained() noexcept = 0;

  /// Tell the peer `closed` and `disconnected`. Any thread may call `hang_up`, during any other call.
  virtual void say_goodbye() noexcept {}
  virtual void hang_up() noexcept {}

  /// Finishes every operation, present and future, with `status`.
  virtual void end(Status status) noexcept = 0;

  // One-sided access.

  /// True if the transport itself will serve the peer's accesses to `region`; it may fill in `grant.detail`.
  virtual bool expose(Region& /*region*/, Grant& /*grant*/) { return false; }
  virtual void withdraw(const Grant& /*grant*/) noexcept {}

  /// For a grant that the transport serves: the buffer itself, or null if accesses go through `start_access`.
  virtual std::unique_ptr<PeerMapping> attach(const Grant& /*grant*/) { return nullptr; }

  /// This side's ends of the streams for the accesses that are served in software. Each is opened once, the target's
  /// before the peer's initiator's, and is destroyed before the channel. Throws Error.
  virtual std::unique_ptr<AccessStream> open_access_stream(AccessStream::End /*end*/) {
    throw Error(Status::unsupported, "this transport has no one-sided access");
  }

  // Device memory. A channel that overrides none of these sees only host memory.

  /// For a send or receive with a `stage`: true if the transport may move the application's blocks itself. Nothing is
  /// then copied ahead, and a send keeps its stage however short it is.
  virtual bool may_bypass(Operation& /*op*/) noexcept { return false; }

  /// True if the transport's adapter will itself read or write the device blocks of this access, which is then not
  /// staged.
  virtual bool reaches(AccessOperation& /*op*/) noexcept { return false; }

  /// Acts on the copies that have ended, where `progress` does not. Called only while there are staged operations.
  virtual bool follow_stages() noexcept { return false; }

  /// For device memory that is served in software: lets the peer's devices copy to and from it as well, if they can.
  /// It may fill in `grant.detail`, and if it says true, `withdraw` follows. The peer's side returns null if not.
  virtual bool expose_to_devices(Region& /*region*/, Grant& /*grant*/) { return false; }
  virtual std::unique_ptr<PeerMapping> attach_for_devices(const Grant& /*grant*/) { return nullptr; }

 private:
  Traits traits_;
};

}  // namespace hetcomm::detail
