// A list of blocks as one run of bytes.
#pragma once

#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

#include "base/internals.hpp"

namespace hetcomm::detail {

/// `memmove`. From just over 2 KiB, glibc's uses `rep movsb`, which on AMD CPUs is ten times slower between unlike
/// alignments; so those copies go in shorter runs.
inline void move_bytes(std::byte* to, const std::byte* from, std::size_t size) noexcept {
  constexpr std::size_t run = 2048;
  const std::uintptr_t distance = std::bit_cast<std::uintptr_t>(to) - std::bit_cast<std::uintptr_t>(from);
  if (distance % 32 != 0 && distance >= size) {
    for (; size > run; size -= run, to += run, from += run) {
      std::size_t opaque = run;
      asm("" : "+r"(opaque));  // With a known size, the compiler would write its own `rep movs`.
      std::memmove(to, from, opaque);
    }
  }
  std::memmove(to, from, size);
}

constexpr bool is_inside(std::uint64_t at, std::uint64_t size, std::uint64_t limit) noexcept {
  return at <= limit && size <= limit - at;
}

/// Calls `visit(address, size)` on each part of the `size` bytes at `offset`, as far as the blocks reach.
template <class Visit>
void for_each_part(std::span<const Block> blocks, std::uint64_t offset, std::uint64_t size, Visit visit) noexcept {
  for (const Block& block : blocks) {
    if (size == 0) return;
    if (offset >= block.size()) {
      offset -= block.size();
      continue;
    }
    const auto part = static_cast<std::size_t>(std::min<std::uint64_t>(size, block.size() - offset));
    visit(Internals::address(block) + offset, part);
    offset = 0;
    size -= part;
  }
}

/// Fills `to` from the blocks, starting at `offset` in them.
template <auto Copy = move_bytes>
void gather(std::span<const Block> blocks, std::uint64_t offset, std::span<std::byte> to) noexcept {
  for_each_part(blocks, offset, to.size(), [at = to.data()](const std::byte* part, std::size_t size) mutable {
    Copy(at, part, size);
    at += size;
  });
}

/// Copies `from` into the blocks, starting at `offset` in them.
template <auto Copy = move_bytes>
void scatter(std::span<const Block> blocks, std::uint64_t offset, std::span<const std::byte> from) noexcept {
  for_each_part(blocks, offset, from.size(), [at = from.data()](std::byte* part, std::size_t size) mutable {
    Copy(part, at, size);
    at += size;
  });
}

/// Copies the `size` bytes at `offset` in one list to the same offset in the other.
inline void copy_between(std::span<const Block> to, std::span<const Block> from, std::uint64_t offset,
                         std::uint64_t size) noexcept {
  for_each_part(to, offset, size, [&, at = offset](std::byte* part, std::size_t part_size) mutable {
    gather(from, at, {part, part_size});
    at += part_size;
  });
}

/// The pieces of one system call: a message's blocks, with two headers before them and a trailer after.
class Pieces {
 public:
  // NOLINTNEXTLINE(*-equals-default): unlike `= default`, this leaves the array uninitialised however it is called.
  Pieces() noexcept {}

  void add(std::span<const std::byte> bytes) noexcept {
    if (!bytes.empty()) list_[count_++] = {const_cast<std::byte*>(bytes.data()), bytes.size()};
  }
  void add(std::span<const Block> blocks, std::uint64_t offset, std::uint64_t size) noexcept {
    for_each_part(blocks, offset, size, [this](std::byte* part, std::size_t part_size) { add({part, part_size}); });
  }
  [[nodiscard]] std::span<iovec> list() noexcept { return {list_.data(), count_}; }

 private:
  std::array<iovec, max_blocks + 3> list_;
  std::size_t count_ = 0;
};

}  // namespace hetcomm::detail
