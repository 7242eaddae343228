// The seam between the core and the transports.
#pragma once

#include <memory>

#include "core/grant.hpp"
#include "core/operation.hpp"
#include "core/region.hpp"
#include "core/report.hpp"
#include "os/fd.hpp"
#include "os/poll.hpp"

namespace hetcomm::detail {

/// One side of an established connection. Nothing here waits: the core owns deadlines and sleeping.
/// One thread calls it at a time, except for `hang_up`.
class Channel {
 public:
  Channel() = default;
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  virtual ~Channel() = default;

  /// Corrects what the transport declared with what this connection turned out to have. Called once, before all else.
  virtual void amend(Capabilities& /*capabilities*/) const {}

  /// Does ahead of time what transfers from or to `region`, or of a persistent `op`, would do on first use.
  virtual void prepare(Region& /*region*/) {}
  virtual void prepare(Operation& /*op*/) {}

  /// Each takes `op` until the channel finishes it, which may be at once, or `cancel` or `abandon` gives it back.
  virtual void start_send(Operation& op) noexcept = 0;
  virtual void start_recv(Operation& op) noexcept = 0;
  virtual void start_access(AccessOperation& op) noexcept { op.finish(Status::unsupported); }
  /// A channel for which one call matters returns its own `starter_through`. No decorator passes this on.
  [[nodiscard]] virtual RequestHead::Starter starter(Operation::Kind /*kind*/) const noexcept { return nullptr; }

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

  /// Whether the peer can map this side's shareable memory.
  [[nodiscard]] virtual bool maps_memory() const noexcept { return false; }

  /// For a send or receive with a `stage`: true if the transport may move the application's blocks itself. Nothing is
  /// then copied ahead, and a send keeps its stage however short it is.
  virtual bool may_bypass(Operation& /*op*/) noexcept { return false; }
  /// True if the transport's adapter will itself read or write the device blocks of this access, which is then not
  /// staged.
  virtual bool reaches(AccessOperation& /*op*/) noexcept { return false; }
  /// Acts on the copies that have ended, where `progress` does not. Called only while there are staged operations.
  virtual bool follow_stages() noexcept { return false; }

  /// See `Endpoint::claim`.
  virtual Block claim(Block own) noexcept { return own; }

  /// Advances both directions by a bounded amount. True if anything moved, so that another call may move more.
  virtual bool progress() noexcept = 0;

  /// How many fruitless `progress` calls take about as long as a system call.
  [[nodiscard]] virtual unsigned polls_per_look() const noexcept { return 1; }

  /// Looks at what `progress` leaves out as too slow, such as whether the peer lives.
  virtual void tend() noexcept {}

  /// Adds what to sleep on. False if there is no time to sleep. `disarm` follows either way.
  /// A wake-up more than 2 ms away must be a fixed time: others' traffic may end every sleep before it.
  virtual bool arm(os::PollSet& set) noexcept = 0;
  virtual void disarm() noexcept {}
  /// A quicker way to sleep, for a wait on this channel alone: in the system call that takes the next message, for at
  /// most `longest_doze`, and no longer after `hang_up`. False if it did not. No decorator passes this on.
  virtual bool doze() noexcept { return false; }
  static constexpr std::chrono::milliseconds longest_doze{50};

  /// `ok`, or how the connection ended. Messages that came before the end may still be waiting.
  virtual Status status() noexcept = 0;

  /// It still answers after `end`. The core turns a receive's `closed` into `disconnected` if a reliable message is
  /// lost.
  virtual Report report() noexcept = 0;

  /// Every one-sided operation has taken effect.
  virtual bool flushed() noexcept { return true; }
  /// Whether the target has refused a write that had already finished as `ok`, since the last call.
  virtual bool take_refusal() noexcept { return false; }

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

  /// If so, the first exposure starts a progress thread, and that may run before the handshake has ended (R9).
  [[nodiscard]] virtual bool serves_when_polled() const noexcept { return false; }

  /// True if the transport itself will serve the peer's accesses to `region`; it may fill in `grant.detail`.
  virtual bool expose(Region& /*region*/, Grant& /*grant*/) { return false; }
  virtual void withdraw(const Grant& /*grant*/) noexcept {}

  /// For a grant that the transport serves: the buffer itself, or null if accesses go through `start_access`.
  virtual std::unique_ptr<PeerMapping> attach(const Grant& /*grant*/) { return nullptr; }

  /// For device memory that is served in software: lets the peer's devices copy to and from it as well, if they can.
  /// It may fill in `grant.detail`, and if it says true, `withdraw` follows. The peer's side returns null if not.
  virtual bool expose_to_devices(Region& /*region*/, Grant& /*grant*/) { return false; }
  virtual std::unique_ptr<PeerMapping> attach_for_devices(const Grant& /*grant*/) { return nullptr; }

  /// The ends of a stream for the accesses that the transport does not serve: the one on which this side answers,
  /// and the one on which it asks. Each is taken once, and the peer takes its answering end before this side asks.
  virtual os::Fd take_answering_stream() { return {}; }
  virtual os::Fd take_asking_stream() { return {}; }
};

}  // namespace hetcomm::detail
