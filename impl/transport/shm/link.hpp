#pragma once

#include <memory>
#include <optional>
#include <span>

#include "base/internals.hpp"
#include "channel/operation.hpp"
#include "channel/turn.hpp"
#include "transport/shm/control.hpp"
#include "transport/shm/layout.hpp"

namespace hetcomm::detail::shm {

/// A mapped Lane, with its adverts.
struct MappedLane {
  static std::size_t size_for(std::size_t adverts) noexcept {
    return sizeof(Lane) + adverts * (sizeof(Advert) + sizeof(PlaceList));
  }

  /// `advert_count` is a power of two, and `mapping` is large enough for it.
  MappedLane(std::shared_ptr<os::SharedMemory> mapping, std::size_t advert_count, bool owner_may_sleep,
             bool owner_is_real_time = false) noexcept
      : lane(reinterpret_cast<Lane*>(mapping->bytes().data())),
        adverts(reinterpret_cast<Advert*>(lane + 1)),
        advert_mask(advert_count - 1),
        may_sleep(owner_may_sleep),
        is_real_time(owner_is_real_time),
        memory(std::move(mapping)) {}

  Lane* operator->() const noexcept { return lane; }
  [[nodiscard]] Advert& advert(std::uint64_t message) const noexcept { return adverts[message & advert_mask]; }

  [[nodiscard]] SharedPlace* places(std::uint64_t message, std::size_t count) const noexcept {
    if (count == 1) return &advert(message).only;
    return reinterpret_cast<PlaceList*>(adverts + advert_mask + 1)[message & advert_mask].data();
  }

  /// A lane starts with no pages. This brings, once, those that a message of `size` bytes may pass through.
  void fault_in_for(std::uint64_t size) noexcept;

  Lane* lane;
  Advert* adverts;
  std::size_t advert_mask;
  bool may_sleep;
  bool is_real_time;
  std::shared_ptr<os::SharedMemory> memory;
  bool has_slots = false;
  bool has_ring = false;
};

/// What the channel keeps in each send.
struct SendState {
  /// Of one that goes in pieces, the bytes that have gone. Of a loan, those that the receiver has been told are staged.
  std::uint64_t sent;
  // Once it is offered. `Operation::number` is then the message's.
  std::byte* record;
  bool is_pushing;  ///< The device is copying a loan into the receive.
  bool is_helping;  ///< This side has taken the advert, to share the copy.
};

/// And in each receive.
struct ReceiveState {
  std::uint64_t advert;  ///< The state of its Advert, or zero while it has none.
  // Where its only block is, if it can be advertised.
  std::uint64_t memory;
  std::uint64_t offset;
};

inline SendState& as_send(Operation& op) noexcept { return op.state<SendState>(); }
inline const SendState& as_send(const Operation& op) noexcept { return op.state<SendState>(); }
inline ReceiveState& as_receive(Operation& op) noexcept { return op.state<ReceiveState>(); }

/// Blocks of the peer's memory, checked and mapped. They are valid until the control socket is next read.
struct PeerBlocks {
  std::array<Block, max_blocks> storage;
  std::span<const Block> list;
  std::uint64_t size = 0;
};

/// The state that the sending, receiving and one-sided parts of a connection have in common: both lanes, the control
/// socket, and how the connection ended.
class Link {
 public:
  Link(MappedLane our_lane, MappedLane their_lane, Control socket, bool one_process) noexcept
      : ours(std::move(our_lane)),
        theirs(std::move(their_lane)),
        control(std::move(socket)),
        same_process(one_process) {}

  /// `ok`, or how the connection ended.
  [[nodiscard]] Status status() const noexcept { return status_up_to(EndState::closing); }
  /// The same for a send, which is `closed` as soon as the peer has stopped receiving.
  [[nodiscard]] Status status_of_sends() const noexcept { return status_up_to(EndState::none); }
  [[nodiscard]] bool has_ended() const noexcept { return ended_ != Status::ok; }
  [[nodiscard]] const char* reason() const noexcept { return reason_; }
  /// The peer's process is gone without a word, so it touches nothing any more.
  [[nodiscard]] bool peer_died() const noexcept {
    const EndState end_state = theirs->end_state.load();
    return end_state == EndState::died || (control.status() == Status::disconnected && end_state <= EndState::closing);
  }

  void end(Status status) noexcept { ended_ = status; }
  /// Without a reason, the peer broke the protocol.
  void fail(const char* reason = nullptr) noexcept {
    announce_end(EndState::aborted);
    ended_ = Status::failed;
    reason_ = reason;
  }
  /// Any thread may call these. Only the first end state after `closing` counts.
  void announce_end(EndState end_state) const noexcept {
    if (raise(ours->end_state, end_state)) control.wake_peer();
  }
  void note_hang_up() const noexcept { raise(theirs->end_state, EndState::died); }

  /// Call these after publishing what a sleeping peer may be waiting for.
  void wake_receiver() const noexcept {
    if (receiver_needs_waking()) control.wake_peer();
  }
  void wake_sender() const noexcept {
    if (needs_waking(theirs->awaits_room)) control.wake_peer();
  }
  /// If it says so, the caller must wake the peer.
  [[nodiscard]] bool receiver_needs_waking() const noexcept { return needs_waking(theirs->awaits_message); }

  /// Shares the blocks' buffers with the peer if need be, and says whether it can then reach all the blocks. Memory
  /// that is in no shareable Buffer is accepted only if the peer is a thread of this process, and `own_memory_too` is
  /// set.
  bool share(std::span<const Block> blocks, bool own_memory_too) noexcept;

  /// The same for the blocks of a send or receive. A real-time side maps nothing after its set-up, and shares nothing
  /// in a blocking call, so then only what is shared already counts.
  bool share_for(const Operation& op, bool own_memory_too) noexcept;

  /// About how much of a message of that length to copy in one call.
  [[nodiscard]] std::uint64_t turn_for(const Operation& op, std::uint64_t length) const noexcept {
    return turns->cuts_short(op, length, short_turn) ? short_turn : UINT64_MAX;
  }

  /// Where a block that `share` has accepted is.
  static Place place_of(const Block& block) noexcept;

  /// False if a place is not inside memory that the peer has shared.
  bool resolve(const SharedPlace* places, std::size_t count, PeerBlocks& blocks) noexcept;

  /// The same for one place, without reading the control socket for news.
  [[nodiscard]] std::optional<Block> block_at(const Place& place) const noexcept;

  struct Listed {
    std::optional<std::uint64_t> size;  ///< Empty if a place is not inside memory that the peer has shared.
    bool kept = true;                   ///< False if some is another thread's own memory.
  };
  /// Lists places in the peer's host memory for the stage's device, and pins them.
  Listed list_host_memory(Stage& stage, std::span<const SharedPlace> places) noexcept;

  /// The number by which the peer knows this device memory; or 0 if it cannot be shared.
  std::uint64_t name_device_memory(Region& region) noexcept;
  /// The peer's device memory of that number, or null. Another thread must be held from freeing it meanwhile.
  std::shared_ptr<Region> device_memory(std::uint64_t name, Device& device) noexcept;

  MappedLane ours;
  MappedLane theirs;
  Control control;
  const bool same_process;
  const TurnPolicy* turns = &long_turns;

 private:
  [[nodiscard]] Status status_up_to(EndState harmless) const noexcept {
    if (ended_ != Status::ok) return ended_;
    // Pairs with the peer's end state: whoever sees it also sees every message before it.
    const EndState end_state = theirs->end_state.load(std::memory_order_acquire);
    if (end_state <= harmless || control.status() == Status::failed) return control.status();
    return end_state <= EndState::closed ? Status::closed : Status::disconnected;
  }

  static bool raise(std::atomic<EndState>& word, EndState end_state) noexcept {
    for (EndState before : {EndState::none, EndState::closing}) {
      if (before != end_state && word.compare_exchange_strong(before, end_state)) return true;
    }
    return false;
  }

  [[nodiscard]] bool needs_waking(HalfWord& flag) const noexcept {
    // The sleeper raises the flag with an exchange too, and then looks again. Whichever exchange comes second sees
    // what came before the first. A peer that never sleeps is spared the cost, which is that of a full barrier.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    const bool may_sleep = theirs.may_sleep || theirs->is_parked.load(std::memory_order_relaxed) != 0;
    return may_sleep && flag.exchange(0, std::memory_order_acq_rel) != 0;
  }

  Status ended_ = Status::ok;
  const char* reason_ = nullptr;
};

inline Place Link::place_of(const Block& block) noexcept {
  const Region* region = Internals::region(block);
  const std::byte* address = Internals::address(block);
  if (region == nullptr || region->shared() == nullptr || block.size() == 0) {
    return {0, block.size() == 0 ? 0 : reinterpret_cast<std::uintptr_t>(address), block.size()};
  }
  return {region->shared()->id(), static_cast<std::uint64_t>(address - region->address()), block.size()};
}

}  // namespace hetcomm::detail::shm
