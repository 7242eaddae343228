// Copying between the two sides: a few bytes in a slot, or a large message by both at once.
#pragma once

#include <cstring>
#include <functional>
#include <span>

#include "base/blocks.hpp"
#include "transport/shm/layout.hpp"

namespace hetcomm::detail::shm {

/// For at most `inline_limit` bytes. Two or three fixed-size moves that may overlap beat a call to memcpy.
[[gnu::always_inline]] inline void copy_small(std::byte* to, const std::byte* from, std::size_t size) noexcept {
  if (size == 8) [[likely]] {
    std::memcpy(to, from, 8);
  } else if (size > 8 && size <= 16) {
    std::memcpy(to, from, 8);
    std::memcpy(to + size - 8, from + size - 8, 8);
  } else if (size > 16) {
    std::memcpy(to, from, 16);
    if (size > 32) std::memcpy(to + 16, from + 16, 16);
    std::memcpy(to + size - 16, from + size - 16, 16);
  } else if (size >= 4) {
    std::memcpy(to, from, 4);
    std::memcpy(to + size - 4, from + size - 4, 4);
  } else if (size != 0) {
    to[0] = from[0];
    to[size / 2] = from[size / 2];
    to[size - 1] = from[size - 1];
  }
}

inline bool overlaps(const Block& block, std::span<std::byte> area) noexcept {
  constexpr std::less before;
  const std::byte* start = Internals::address(block);
  return before(start, area.data() + area.size()) && before(area.data(), start + block.size());
}

/// For more than `inline_limit` bytes.
[[gnu::always_inline]] inline void copy_short(std::byte* to, const std::byte* from, std::size_t size) noexcept {
  if (size > 2 * line) return move_bytes(to, from, size);
  std::memcpy(to, from, 32);
  if (size > line) {
    std::memcpy(to + 32, from + 32, 32);
    std::memcpy(to + size - line, from + size - line, 32);
  }
  std::memcpy(to + size - 32, from + size - 32, 32);
}

/// A message that stays in the sender's memory until it has been copied, in chunks, by whichever side gets to it.
/// The sender takes chunks from the front and the receiver from the back, so each CPU keeps to its own part of the
/// buffers. Everything is in one word, so that finishing and withdrawing exclude each other.
///
/// Every change is acquire-release: the side that sees the copy finished sees the other's chunks, and its reads over.
class OfferState {
 public:
  enum class Role : std::uint8_t { sender, receiver };
  enum class Phase { open, finished, withdrawn };
  /// All but the first three serve offers that the receiver pulls: see pull.hpp.
  enum Flag : std::uint64_t {
    withdrawn = 4,
    last = 512,          ///< If it is withdrawn, that is because the sender has ended.
    moved = 128,         ///< The places have changed, so the receiver must read them again.
    unattended = 8,      ///< The receiver keeps the source in place, so a sender that withdraws need not wait for it.
    committed = 16,      ///< The receiver has counted the message, and gone on to the next.
    wants_staging = 32,  ///< It cannot get at the sender's device.
    unaided = 64,        ///< The sender cannot copy into the advertised receive.
    wants_relay = 256,   ///< The receiver cannot map the sender's memory.
  };

  OfferState(std::byte* record, std::uint64_t length) noexcept
      : word_(*reinterpret_cast<Word*>(record)),
        length_(length),
        chunk_(chunk_size(length)),
        chunks_((length + chunk_ - 1) / chunk_) {}

  static SharedPlace* places(std::byte* record) noexcept { return reinterpret_cast<SharedPlace*>(record + line); }
  static constexpr std::size_t record_size(std::size_t places) noexcept { return line + places * sizeof(SharedPlace); }

  static constexpr std::size_t places_in(std::size_t record_size) noexcept {
    return (record_size - line) / sizeof(SharedPlace);
  }

  void reset() noexcept { word_.store(0, std::memory_order_relaxed); }

  [[nodiscard]] Phase phase() const noexcept { return phase_of(word_.load(std::memory_order_acquire)); }
  [[nodiscard]] bool has_work() const noexcept { return has_work(word_.load(std::memory_order_acquire)); }

  /// Copies chunks until none is left, or they make up a `turn`. Bytes past `limit` are passed over. True if it took
  /// any. It stops at a move, unless `from` was read after that.
  bool copy(Role role, std::span<const Block> to, std::span<const Block> from, std::uint64_t limit, std::uint64_t turn,
            bool after_move = true) noexcept {
    const bool front = role == Role::sender;
    const std::uint64_t busy = front ? sender_busy : receiver_busy;
    std::uint64_t taken = 0;
    std::uint64_t state = word_.load(std::memory_order_acquire);
    // Counting tries keeps a peer that scribbles on the word from holding this side here.
    for (std::uint64_t tries = 0; has_work(state) && taken < turn && tries <= 2 * chunks_ + 2; ++tries) {
      if (!after_move && (state & moved) != 0) break;
      const std::uint64_t next = (state | busy) + (front ? one_front : one_back);
      if (!word_.compare_exchange_strong(state, next, std::memory_order_acq_rel, std::memory_order_acquire)) continue;
      const std::uint64_t offset = (front ? fronts(state) : chunks_ - 1 - backs(state)) * chunk_;
      if (offset < limit) copy_between(to, from, offset, std::min({chunk_, length_ - offset, limit - offset}));
      state = next;
      taken += chunk_;
    }
    if (taken != 0) word_.fetch_and(~busy, std::memory_order_acq_rel);
    return taken != 0;
  }

  /// Takes every chunk, for a copy that ends with `leave` or `give_back_all`. False unless none had been taken.
  bool take_all(Role role) noexcept {
    const std::uint64_t all =
        role == Role::sender ? sender_busy + chunks_ * one_front : receiver_busy + chunks_ * one_back;
    return change([&](std::uint64_t state) { return state < one_front && has_work(state); },
                  [&](std::uint64_t state) { return state | all; });
  }
  Phase leave(Role role) noexcept {
    const std::uint64_t busy = role == Role::sender ? sender_busy : receiver_busy;
    return phase_of(word_.fetch_and(~busy, std::memory_order_acq_rel) & ~busy);
  }
  void give_back_all() noexcept {
    word_.fetch_and(withdrawn | last | moved | wants_staging | unaided | wants_relay, std::memory_order_acq_rel);
  }

  void raise(Flag flag) noexcept { word_.fetch_or(flag, std::memory_order_acq_rel); }
  [[nodiscard]] bool has(Flag flag) const noexcept { return (word_.load(std::memory_order_acquire) & flag) != 0; }

  /// How much of a lent message the sender has put into its window, and how much the receiver needs there no longer.
  /// Each store pairs with the load.
  void set_filled(std::uint64_t size) noexcept { (&word_)[1].store(size, std::memory_order_release); }
  [[nodiscard]] std::uint64_t filled() const noexcept { return (&word_)[1].load(std::memory_order_acquire); }
  void set_drained(std::uint64_t size) noexcept { (&word_)[2].store(size, std::memory_order_release); }
  [[nodiscard]] std::uint64_t drained() const noexcept { return (&word_)[2].load(std::memory_order_acquire); }

  /// As `filled`, for the relay.
  void set_relayed(std::uint64_t size) noexcept { (&word_)[3].store(size, std::memory_order_release); }
  [[nodiscard]] std::uint64_t relayed() const noexcept { return (&word_)[3].load(std::memory_order_acquire); }

  /// False if the offer has been withdrawn.
  bool commit() noexcept {
    return change([](std::uint64_t state) { return (state & withdrawn) == 0; },
                  [](std::uint64_t state) { return state | committed; });
  }

  /// False if the copy has finished, or the receiver has committed itself.
  bool withdraw(bool even_if_committed = false) noexcept {
    const std::uint64_t barred = even_if_committed ? 0 : std::uint64_t{committed};
    return change([&](std::uint64_t state) { return phase_of(state) != Phase::finished && (state & barred) == 0; },
                  [](std::uint64_t state) { return state | withdrawn; });
  }

  [[nodiscard]] bool receiver_is_copying() const noexcept {
    return (word_.load(std::memory_order_acquire) & receiver_busy) != 0;
  }

  /// The sender has died, perhaps in the middle of a chunk: the receiver starts again alone.
  void forget_sender() noexcept { word_.fetch_and(withdrawn | last, std::memory_order_acq_rel); }

 private:
  enum : std::uint64_t {
    sender_busy = 1,
    receiver_busy = 2,
    one_front = std::uint64_t{1} << 10,
    one_back = std::uint64_t{1} << 36,
  };
  static constexpr std::uint64_t fronts(std::uint64_t state) noexcept { return state % one_back / one_front; }
  static constexpr std::uint64_t backs(std::uint64_t state) noexcept { return state / one_back; }

  /// Few enough to make taking one cheap beside copying it, and enough for the two sides to finish together.
  static constexpr std::uint64_t chunk_size(std::uint64_t length) noexcept {
    const std::uint64_t wanted = std::clamp<std::uint64_t>(length / 8, shared_copy_limit / 2, std::uint64_t{256} << 10);
    return (std::max(wanted, length >> 24) + 4095) / 4096 * 4096;
  }

  /// Replaces the state with `next(state)`, if `allowed(state)`.
  bool change(auto allowed, auto next) noexcept {
    for (std::uint64_t state = word_.load(std::memory_order_acquire); allowed(state);) {
      if (word_.compare_exchange_weak(state, next(state), std::memory_order_acq_rel, std::memory_order_acquire)) {
        return true;
      }
    }
    return false;
  }

  [[nodiscard]] bool has_work(std::uint64_t state) const noexcept {
    return (state & withdrawn) == 0 && fronts(state) + backs(state) < chunks_;
  }
  [[nodiscard]] Phase phase_of(std::uint64_t state) const noexcept {
    if ((state & withdrawn) != 0) return Phase::withdrawn;
    return has_work(state) || (state & (sender_busy | receiver_busy)) != 0 ? Phase::open : Phase::finished;
  }

  Word& word_;
  std::uint64_t length_;
  std::uint64_t chunk_;
  std::uint64_t chunks_;
};

}  // namespace hetcomm::detail::shm
