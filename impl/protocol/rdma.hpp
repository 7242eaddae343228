// What a driver adds if it can reach the peer's memory. The protocol then moves long messages straight from buffer to
// buffer, and has the driver carry out one-sided accesses.
#pragma once

#include <unistd.h>

#include <array>
#include <atomic>
#include <memory>

#include "access/exposures.hpp"
#include "channel/operation.hpp"
#include "memory/region.hpp"

namespace hetcomm::detail {

/// A forked child destroys nothing, since an adapter's objects are still its parent's.
template <auto destroy>
struct Destroy {
  pid_t owner = ::getpid();
  void operator()(auto* handle) const noexcept {
    if (owner == ::getpid()) destroy(handle);
  }
};
template <class Handle, auto destroy>
using Owned = std::unique_ptr<Handle, Destroy<destroy>>;

/// Registered memory, as the peer names it.
struct RemoteMemory {
  std::uint64_t address = 0;
  std::uint64_t key = 0;

  RemoteMemory operator+(std::uint64_t offset) const noexcept { return {address + offset, key}; }
};

struct Registration {
  std::shared_ptr<void> handle;  ///< The driver's own. Its end is that of the registration.
  std::byte* local = nullptr;    ///< The first byte, as this side's adapter names it.
  RemoteMemory remote{};

  explicit operator bool() const noexcept { return handle != nullptr; }
};

/// Little-endian words that the peer reads and writes while this side makes no call. frame.hpp explains the first two.
struct Mailbox {
  std::atomic<std::uint64_t> claimed;            ///< One past the last message that this side has chosen to write.
  alignas(64) std::atomic<std::uint64_t> epoch;  ///< The peer's adverts of earlier epochs are void.
  /// The key of the last exposure that the peer has withdrawn from each slot. An access that the peer refused would end
  /// the connection, so it has to be refused here.
  alignas(64) std::array<std::atomic<std::uint64_t>, max_exposures> withdrawn;
};

/// Grows with each transfer that is posted. Zero is before all.
using Ticket = std::uint64_t;

/// A driver that has this takes each `write` whole or not at all.
class Rdma {
 public:
  struct Traits {
    /// Adapters carry out what has been posted, and in order with `Driver::write`, with no call on either side.
    /// Otherwise both sides must poll, and a transfer can be stopped only by `stop`.
    bool is_offloaded = false;
    bool has_atomics = false;
    bool has_swap = false;
    /// The peer carries out a read, and may do so even after `stop`.
    bool reads_outlive_stop = false;
    std::uint64_t max_transfer = 0;
    std::size_t max_posted = 0;  ///< What `room` is sure to reach in time.
    /// The shortest message that is worth an advert, and the shortest that is worth a round trip to get one.
    std::uint64_t least_direct = 0;
    std::uint64_t least_offered = 0;
    std::size_t bounce_size = 0;  ///< The registered memory through which accesses to other memory are copied.
    /// This side's, and the peer's. The second is needed only if it is offloaded.
    Mailbox* mailbox = nullptr;
    RemoteMemory peer_mailbox{};
  };

  /// The local memory of an atomic.
  struct AtomicWords {
    std::uint64_t previous;
    AtomicOp op;
  };

  struct Transfer {
    Operation::Kind kind = Operation::Kind::write;
    void* handle = nullptr;  ///< Of the registration that holds `local`.
    std::span<std::byte> local;
    RemoteMemory remote;
    bool is_awaited = true;  ///< If not, `completed` need not count it until a later one is.
    bool is_copy = false;    ///< `local` is host memory, and may be read during the call.
  };

  [[nodiscard]] virtual const Traits& rdma_traits() const noexcept = 0;

  /// For this side's transfers, and the peer's as far as `access` allows. Throws Error. Device memory that the driver
  /// cannot reach gives an empty result instead.
  virtual Registration register_memory(std::span<std::byte> bytes, Access access) = 0;
  virtual Registration register_device(const Region& region, const AdapterView& view, Access access) = 0;

  /// How many transfers `post` would take now; with `then_write`, so that a short `Driver::write` could follow them.
  virtual std::size_t room(bool then_write) noexcept = 0;
  /// The transfer may be held back until `submit`, or the next `Driver::write`.
  virtual Ticket post(const Transfer& transfer) noexcept = 0;
  virtual void submit() noexcept {}
  /// All transfers up to this one are complete. Unless it is offloaded, a write has then taken effect.
  [[nodiscard]] virtual Ticket completed() const noexcept = 0;

  /// On return, no memory is touched any more. With `is_busy`, bytes may be on their way into this side's.
  virtual void stop(bool is_busy) noexcept = 0;

 protected:
  ~Rdma() = default;
};

}  // namespace hetcomm::detail
