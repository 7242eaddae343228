// One-sided access: read, write and atomics on a peer's buffer, while the peer makes no call (R9).
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include <hetcomm/buffer.hpp>
#include <hetcomm/options.hpp>
#include <hetcomm/request.hpp>
#include <hetcomm/result.hpp>
#include <hetcomm/timeout.hpp>

namespace hetcomm {

namespace detail {
struct RemoteState;
/// Grants no right, so it sends every access of an unmapped Remote down the general path.
inline constexpr std::atomic<std::uint64_t> no_rights{0};
}  // namespace detail

/// Names an exposed buffer to the peer of the endpoint that made it. Plain bytes: send it as `Block::of(token)`.
struct Token {
  std::array<std::byte, 64> bytes{};
};

/// An operation on an aligned 64-bit word, which is in the target's byte order.
struct AtomicOp {
  enum class Kind : std::uint8_t { add, swap, compare_swap };
  Kind kind = Kind::add;
  std::uint64_t value = 0;
  std::uint64_t expected = 0;

  static constexpr AtomicOp add(std::uint64_t value) noexcept { return {Kind::add, value}; }
  static constexpr AtomicOp swap(std::uint64_t value) noexcept { return {Kind::swap, value}; }
  /// Stores `value` if the word holds `expected`; `Result::previous` tells whether it did.
  static constexpr AtomicOp compare_swap(std::uint64_t expected, std::uint64_t value) noexcept {
    return {Kind::compare_swap, value, expected};
  }
};

/// A peer's buffer, resolved, in 32 bytes. Any threads may use it at once (R10), and it may outlive its endpoint.
/// An access out of bounds, misaligned, without the right, or after withdrawal is `invalid_argument`.
/// Where access is emulated, a blocking read or atomic takes a round trip, so start several requests to overlap them.
class HETCOMM_API Remote {
 public:
  Remote() noexcept = default;
  Remote(const Remote& other) noexcept;
  Remote(Remote&& other) noexcept;
  Remote& operator=(Remote other) noexcept;
  ~Remote();

  [[nodiscard]] std::uint64_t size() const noexcept { return size_; }

  /// Copies the blocks to offset `at`. `Endpoint::flush` waits until they have taken effect (R4, R5).
  Result write(std::uint64_t at, const Blocks& blocks, Timeout timeout) const noexcept {
    if (!is_plain_copy(at, blocks, Access::write, Block::on_device | Block::ambiguous)) {
      return transfer(Access::write, at, blocks, timeout);
    }
    move(base_ + at, blocks.one_.address_, blocks.one_.size_);
    return {.route = Route::mapped, .bytes = blocks.one_.size_};
  }

  /// Fills the blocks from offset `at`.
  Result read(std::uint64_t at, const Blocks& blocks, Timeout timeout) const noexcept {
    if (!is_plain_copy(at, blocks, Access::read, Block::on_device | Block::read_only)) {
      return transfer(Access::read, at, blocks, timeout);
    }
    move(blocks.one_.address_, base_ + at, blocks.one_.size_);
    return {.route = Route::mapped, .bytes = blocks.one_.size_};
  }

  /// Applies `op` to the word at `at`, after every earlier write has taken effect (R5).
  Result atomic(std::uint64_t at, AtomicOp op, Timeout timeout) const noexcept;

  /// The same three as requests. They throw Error where the call would be `invalid_argument`.
  /// Memory that is not in a Buffer must outlive the request.
  [[nodiscard]] Request prepare_write(std::uint64_t at, const LastingBlocks& blocks) const;
  [[nodiscard]] Request prepare_read(std::uint64_t at, const LastingBlocks& blocks) const;
  [[nodiscard]] Request prepare_atomic(std::uint64_t at, AtomicOp op) const;

  /// The buffer itself, for loads and stores, where it is mapped with `read_write` access; otherwise empty.
  /// The view stays valid as long as this Remote or a copy of it.
  [[nodiscard]] std::span<std::byte> direct() const noexcept;

  /// The same for loads alone, with `read` or `read_write` access. The kernel keeps it read-only: a store faults.
  [[nodiscard]] std::span<const std::byte> view() const;

 private:
  friend struct detail::Internals;

  [[nodiscard]] bool is_plain_copy(std::uint64_t at, const Blocks& blocks, Access right,
                                   unsigned barred_traits) const noexcept {
    // Relaxed: whoever learns of a withdrawal does so through a message, which orders it.
    return (rights_->load(std::memory_order_relaxed) & static_cast<std::uint64_t>(right)) != 0 &&
           blocks.one_.size_ != 0 && blocks.one_.address_ != nullptr && (blocks.one_.traits_ & barred_traits) == 0 &&
           at <= size_ && blocks.one_.size_ <= size_ - at;
  }
  static void move(std::byte* to, const std::byte* from, std::size_t size) noexcept {
    // For one word, a call would take longer than all the rest.
    size == sizeof(std::uint64_t) ? std::memmove(to, from, sizeof(std::uint64_t)) : std::memmove(to, from, size);
  }
  // Takes the blocks by value, so that the inline path need not build them in memory.
  Result transfer(Access right, std::uint64_t at, Blocks blocks, Timeout timeout) const noexcept;

  std::byte* base_ = nullptr;
  std::uint64_t size_ = 0;
  const std::atomic<std::uint64_t>* rights_ = &detail::no_rights;  // Its low bits are the rights now in force.
  detail::RemoteState* state_ = nullptr;
};

}  // namespace hetcomm
